--- The policy of the `options` experiment, in C. Its network gives a value for each option and primitive, four logits
--- for each option, and then each option's logit of ending.
local fail = require "sojourn.core.fail"
local layers = require "sojourn.export.layers"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local MOVES = 4

local CODE = [[
enum { MOVES = $NAME_CHOICES, OPTIONS = %d, OPTIONS_AND_PRIMITIVES = %d, OPTIONS_END = %d };

static bool consider($name_state *state, const float *observation, real *heads) {
    evaluate(state, observation, heads);
    for (int i = 0; i < $NAME_OUTPUTS; i++)
        if (!isfinite(heads[i]))
            return false;
    return true;
}

/* The chance that an option ends here. A primitive makes one move and ends. */
static real ending(const real *heads, int option) {
    if (option == 0 || option > OPTIONS)
        return 1;
    return OPTIONS_END ? sigmoid(heads[OPTIONS_AND_PRIMITIVES + MOVES * OPTIONS + option - 1]) : 0;
}

/* The chance of each option being the next: those of the highest value share it. */
static void next_options(real *chances, const real *heads) {
    real best = heads[0];
    for (int i = 1; i < OPTIONS_AND_PRIMITIVES; i++)
        best = heads[i] > best ? heads[i] : best;
    for (int i = 0; i < OPTIONS_AND_PRIMITIVES; i++)
        chances[i] = heads[i] == best ? 0 : -(real)INFINITY;
    softmax(chances, NULL, OPTIONS_AND_PRIMITIVES);
}

static void moves_of(real *chances, const real *heads, int option) {
    for (int i = 0; i < MOVES; i++) {
        if (option > OPTIONS)
            chances[i] = i + 1 == option - OPTIONS ? 0 : -(real)INFINITY;
        else
            chances[i] = heads[OPTIONS_AND_PRIMITIVES + MOVES * (option - 1) + i];
    }
    softmax(chances, NULL, MOVES);
}

$probabilities {
    $name_state next = *state;
    real heads[$NAME_OUTPUTS], options[OPTIONS_AND_PRIMITIVES], moves[MOVES];
    (void)mask;
    if (!consider(&next, observation, heads))
        return false;
    next_options(options, heads);
    real ends = ending(heads, next.option);
    for (int i = 0; i < MOVES; i++)
        probabilities[i] = 0;
    for (int option = 1; option <= OPTIONS_AND_PRIMITIVES; option++) {
        real share = ends * options[option - 1] + (option == next.option ? 1 - ends : 0);
        moves_of(moves, heads, option);
        for (int i = 0; i < MOVES; i++)
            probabilities[i] += (float)(share * moves[i]);
    }
    return true;
}

$act {
    $name_state next = *state;
    real heads[$NAME_OUTPUTS], options[OPTIONS_AND_PRIMITIVES], moves[MOVES];
    (void)mask;
    if (!consider(&next, observation, heads))
        return false;
    if (next.option == 0 || (draws ? draws[0] : 0.5) < (double)ending(heads, next.option)) {
        next_options(options, heads);
        next.option = choose(options, OPTIONS_AND_PRIMITIVES, draws ? draws + 1 : NULL);
    }
    moves_of(moves, heads, next.option);
    actions[0] = next.action = choose(moves, MOVES, draws ? draws + 2 : NULL);
    *state = next;
    return true;
}]]

local ABOUT = {
  "ACTIONS COUNT FROM 1, as in Sojourn: actions[0] is 1 for up, 2 for right, 3 for down and 4 for left. Action a is "
    .. "at index a - 1 of the probabilities. Every move is legal, so the mask is not read.",
  "The policy follows an option until that ends, and then takes the option of the highest value. Pass $NAME_DRAWS "
    .. "numbers uniform in [0, 1): for the end, for a tie between options and for the move. With draws NULL, "
    .. "$name_act takes the likeliest of each, and may then go round in circles.",
}

--- Each option's direction is a constant, so it is worked out here and the potentials are left behind.
layers.kinds["options.EmbeddingHead"] = function(program, head, path, input)
  local scaled = head.potentials * math.sqrt(head.options.states)
  local directions = tensor.no_grad(head.from_potential.forward, head.from_potential, scaled)
  local options = directions:size(1)
  local values = layers.translate(program, head.values, path .. ".values", input)
  local features = layers.translate(program, head.from_state, path .. ".from_state", input)
  local hidden = program:declare("layer", { options, features.width })
  program:use("relu")
  program:write(
    "for (int i = 0; i < %d; i++)\n        %s[i] = relu(%s[i %% %d] + %s[i]);",
    hidden.count,
    hidden.name,
    features.name,
    features.width,
    program:constant(path .. ".directions", directions)
  )
  local each = layers.translate(program, head.shared, path .. ".shared", hidden)

  -- A row of `each` has an option's moves, its ending and its mixed value. The output has them part by part.
  local joined, order = program:declare("joined", { values.count + each.count }), {}
  program:call("place", joined.name, values.name, 1, values.count, joined.count)
  for _, part in ipairs { { 0, MOVES - 1 }, { MOVES, MOVES }, { MOVES + 1, MOVES + 1 } } do
    for option = 0, options - 1 do
      for column = part[1], part[2] do
        order[#order + 1] = option * each.width + column
      end
    end
  end
  local columns = program:array("int", path .. ".columns", tostring(#order), order)
  program:call("pick", joined.name .. " + " .. values.count, each.name, columns, 1, each.count, each.count)
  return joined
end

--- A network with memory reads the previous action after the observation, one-hot.
---@param program export.Program
---@param observation export.Value
---@return export.Value
local function with_action(program, observation)
  local input = program:declare("input", { observation.count + MOVES }, true)
  program:call("place", input.name, observation.name, 1, observation.count, input.count)
  program:write("if (state->action > 0)\n        %s[%d + state->action - 1] = 1;", input.name, observation.count)
  return input
end

---@param program export.Program
---@param policy { network: nn.Module, layout: table }
---@param observation export.Value
---@return export.Actions
return function(program, policy, observation)
  local layout = types.check(policy.layout, "table", "its layout")
  local options = types.check(layout.options, "Count", "its number of options")
  local choices = types.check(layout.choices, "Count", "its number of options and primitives")
  local input = policy.network:is_recurrent() and with_action(program, observation) or observation
  local output = layers.translate(program, policy.network, "network", input)
  if choices < options or output.count < choices + options * (layout.terminations and MOVES + 1 or MOVES) then
    fail("its network gives %d numbers, too few for %d options", output.count, options)
  end
  table.insert(program.fields, "int option, action; /* the running one and the last one, from 1; 0 at the start */")
  for _, routine in ipairs { "sigmoid", "softmax", "choose" } do
    program:use(routine)
  end
  return {
    output = output,
    action = "int",
    count = 1,
    draws = 3,
    choices = MOVES,
    about = ABOUT,
    code = CODE:format(options, choices, layout.terminations and 1 or 0),
  }
end
