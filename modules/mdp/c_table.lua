--- An `mdp.TablePolicy` in C.
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local c_table = {}

local FIND = [[
/* The line of the table that holds at a step of the episode, for the nearest observation; or NULL for NaN. */
static const int *find_line(const float *observation, const bool *mask, int step) {
    int found = -1;
    real least = (real)INFINITY;
    for (int row = 0; row < @states; row++) {
        real gap = 0;
        for (int i = 0; i < @inputs && gap <= least; i++) {
            real difference = @observations[row * @inputs + i] - observation[i];
            gap += difference * difference * @weights[i];
        }
        bool same = gap == 0;
        for (int i = 0; same && i < @choices; i++)
            same = @masks[row * @choices + i] == (!mask || mask[i]);
        if (gap < least || same) {
            least = gap;
            found = row;
        }
        if (same)
            break;
    }
    const int *line = NULL, *first = @table;
    for (int at = 0; at < @lines && first[at * @width] <= found + 1; at++)
        if (first[at * @width] == found + 1 && first[at * @width + 1] <= step)
            line = first + at * @width;
    return line;
}

/* Sets the action of each group: the table's if it is legal, and else the nearest legal one, or 0. */
static bool decide(const float *observation, const bool *mask, int step, int *actions) {
    const int *line = find_line(observation, mask, step);
    for (int group = 0, before = 0; line && group < @groups; before += @sizes[group++]) {
        int wanted = line[2 + group], best = 0;
        for (int other = 1; other <= @sizes[group]; other++)
            if ((!mask || mask[before + other - 1]) &&
                (best == 0 || (other - wanted) * (other - wanted) < (best - wanted) * (best - wanted)))
                best = other;
        actions[group] = best;
    }
    return line != NULL;
}

static bool certainties(const float *observation, const bool *mask, int step, real *chances) {
    int actions[@groups] = {0};
    bool sound = decide(observation, mask, step, actions);
    for (int group = 0; group < @groups; group++)
        for (int choice = 1; choice <= @sizes[group]; choice++)
            *chances++ = choice == actions[group];
    return sound;
}]]

local ACT = [[
$probabilities {
    $name_state next = $recall;
    (void)next;
    return certainties(observation, mask, @step, probabilities);
}

$act {
    $name_state next = $recall;
    (void)draws;
    if (!decide(observation, mask, @step, actions)@required)
        return false;
@count$keep    return true;
}]]

---@param policy mdp.TablePolicy
---@return integer[]
local function sizes_of(policy) return policy.options.groups or { policy.options.choices } end

--- The outputs are 1 for the table's actions.
---@param policy mdp.TablePolicy
---@param program nn.Program
---@param observation nn.Array
---@return nn.Array
function c_table.emit(policy, program, observation)
  local options, sizes = policy.options, sizes_of(policy)
  program:expect(observation.count == options.inputs, observation)
  local words = {
    observations = program:constant(policy.observations),
    masks = program:constant(policy.masks:to("int64"), "masks"),
    table = program:constant(policy.lines),
    weights = program:constant(policy:weights(), "weights"),
    sizes = program:constant(tensor.new(sizes, "int64"), "sizes"),
    groups = #sizes,
    width = 2 + #sizes,
  }
  table.insert(program.parts.constants, (FIND:gsub("@(%a+)", tables.merge(options, words))))
  if options.horizon then program:remember("steps", 1, "int") end
  local output = program:declare("chances", { options.choices })
  program:write(
    "certainties(observation, NULL, %s, %s);",
    options.horizon and "state->steps[0] + 1" or "1",
    output.name
  )
  return output
end

---@param policy mdp.TablePolicy
---@return table
function c_table.emit_actions(policy)
  local options = policy.options
  local words = {
    step = options.horizon and "next.steps[0] + 1" or "1",
    count = options.horizon and "    next.steps[0]++;\n" or "    (void)next;\n",
    required = options.groups and "" or " || actions[0] == 0",
  }
  return {
    action = "int",
    count = #sizes_of(policy),
    draws = 1,
    choices = options.choices,
    code = ACT:gsub("@(%a+)", words),
    about = {
      "The policy is a table, which is searched for the nearest observation. ACTIONS COUNT FROM 1, as in Sojourn. The "
        .. "mask is true for what is legal now, and NULL allows everything. It draws nothing, so draws may be NULL.",
      options.horizon
        and ("Its actions depend on the clock, and are for episodes of %d steps."):format(options.horizon),
    },
  }
end

return c_table
