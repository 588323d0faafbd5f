--- How an `rl.Policy` gets from its network's output to actions, in C.
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

--- The range of a `log_std` that a network gives, as in SAC's own code.
local c_actions = { LEAST_LOG_STD = -20, MOST_LOG_STD = 2 }

local CHOICES = [[
/* Leaves the chance of each choice in `chances`. */
static bool consider($name_state *state, const float *observation, const bool *mask, real *chances) {
    bool sound = true;
    evaluate(state, observation, chances);
    for (int group = 0; group < $NAME_ACTIONS; group++) {
        int first = group_starts[group], count = group_starts[group + 1] - first;
        sound = softmax(chances + first, mask ? mask + first : NULL, count) && sound;
$certain    }
    return sound;
}

$probabilities {
    $name_state next = $recall;
    real chances[$NAME_CHOICES];
    bool sound = consider(&next, observation, mask, chances);
    for (int i = 0; i < $NAME_CHOICES; i++)
        probabilities[i] = (float)chances[i];
    return sound;
}

$act {
    $name_state next = $recall;
    real chances[$NAME_CHOICES];
    if (!consider(&next, observation, mask, chances))
        return false;
    for (int group = 0; group < $NAME_ACTIONS; group++) {
        int first = group_starts[group], count = group_starts[group + 1] - first;
        actions[group] = choose(chances + first, count, draws ? draws + group : NULL);
    }
$required$keep    return true;
}]]

local CERTAIN = [[
        int best = choose(chances + first, count, NULL);
        for (int i = 0; i < count; i++)
            chances[first + i] = i + 1 == best;
]]

local REQUIRED = [[
    if (actions[0] == 0)
        return false;
]]

local ABOUT_ONE = [[
ACTIONS COUNT FROM 1, as in Sojourn: actions[0] is one of 1 to %d. Action a is at index a - 1 of the mask and of the
probabilities.]]

local ABOUT_GROUPS = [[
There is an action for each of %d groups, whose sizes are %s. ACTIONS COUNT FROM 1 within their group, as in Sojourn,
and a group with nothing legal gets 0. The mask and the probabilities hold the groups one after another, so action a of
the first group is at index a - 1.]]

local REALS = [[
$act {
    $name_state next = $recall;
    real means[$width];
$certain    evaluate(&next, observation, means);
    for (int i = 0; i < $NAME_ACTIONS; i++) {
        real low = action_low[i], high = action_high[i];
        real scaled = means[i] + (draws ? (real)draws[i] * exp$f($spread) : 0);
        real action = (low + high) / 2 + $bounded * (high - low) / 2;
        if (isnan(action))
            return false;
        actions[i] = (float)(action < low ? low : action > high ? high : action);
    }
$keep    return true;
}]]

---@param numbers number[]
---@return string
local function listed(numbers)
  return table.concat(tables.map(numbers, function(n) return text.exact(n) end), ", ")
end

---@param program nn.Program
---@param policy rl.Policy
---@param output nn.Array
---@return table
local function reals(program, policy, output)
  local low, high = policy.options.spaces.low, policy.options.spaces.high
  local expected = policy.log_std and #low or 2 * #low
  if output.width ~= expected then fail("its network gives %d numbers for %d real actions", output.width, #low) end
  program:constant(tensor.new(low), "action_low")
  program:constant(tensor.new(high), "action_high")
  local parts = {
    width = policy.log_std and "$NAME_ACTIONS" or "2 * $NAME_ACTIONS",
    certain = policy.greedy and "    draws = NULL; /* the policy is greedy */\n" or "",
    bounded = policy.options.squashed and "tanh$f(scaled)" or "scaled",
    spread = policy.log_std and program:constant(policy.log_std:detach(), "log_std") .. "[i]"
      or ("fmin$f(fmax$f(means[$NAME_ACTIONS + i] + %s, %d), %d)"):format(
        program:literal(policy.options.log_std),
        c_actions.LEAST_LOG_STD,
        c_actions.MOST_LOG_STD
      ),
  }
  return {
    action = "float",
    count = #low,
    draws = #low,
    code = REALS:gsub("%$(%l+)", parts),
    about = {
      ("Actions are real numbers in the env's units, clipped as the env clips them: from [%s] to [%s]."):format(
        listed(low),
        listed(high)
      ),
      policy.greedy and "The policy always takes the mean, so draws may be NULL."
        or "With draws NULL, $name_act gives the mean. To draw an action, pass $NAME_DRAWS standard normal numbers.",
      ("$name_outputs gives the means%s%s."):format(
        policy.options.squashed and " before a tanh takes them to the bounds"
          or " on a scale on which the bounds are -1 and 1",
        policy.log_std and "" or ", and then the logarithms of the deviations"
      ),
    },
  }
end

---@param program nn.Program
---@param policy rl.Policy
---@param output nn.Array
---@return table
local function choices(program, policy, output)
  local groups, starts = policy.options.spaces.groups, { 0 }
  for index, size in ipairs(groups or { output.width }) do
    if math.type(size) ~= "integer" or size < 0 then fail("its groups are %s", text.show(groups)) end
    starts[index + 1] = starts[index] + size
  end
  if starts[#starts] ~= output.width then
    fail("its network gives %d numbers for the groups %s", output.width, text.show(groups))
  end
  program:constant(tensor.new(starts, "int64"), "group_starts")
  program:use("softmax")
  program:use("choose")
  return {
    action = "int",
    count = #starts - 1,
    draws = #starts - 1,
    choices = output.width,
    code = CHOICES:gsub("%$certain", policy.greedy and CERTAIN or ""):gsub("%$required", groups and "" or REQUIRED),
    about = {
      groups and ABOUT_GROUPS:format(#groups, listed(groups)) or ABOUT_ONE:format(output.width),
      "The mask is true for what is legal now; NULL allows everything.",
      policy.greedy and "The policy always takes the legal action of the highest output, so draws may be NULL."
        or "With draws NULL, $name_act takes the likeliest action. Or pass $NAME_DRAWS numbers uniform in [0, 1).",
    },
  }
end

---@param policy rl.Policy
---@param program nn.Program
---@param output nn.Array of the network
---@return table # as `export/source.lua` takes it
function c_actions.emit(policy, program, output)
  if #output.shape > 1 then fail("its network gives shape %s, and not a vector", text.show(output.shape)) end
  return (policy.bounds and reals or choices)(program, policy, output)
end

return c_actions
