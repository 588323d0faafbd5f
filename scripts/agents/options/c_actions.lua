--- How the policy of `policy.lua` acts in an exported C file.

local CODE = [[
enum { MOVES = $NAME_CHOICES, GREEDY = %d, OPTIONS = %d, OPTIONS_AND_PRIMITIVES = %d, OPTIONS_END = %d };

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
    int likeliest = choose(chances, MOVES, NULL);
    for (int i = 0; GREEDY && i < MOVES; i++)
        chances[i] = i + 1 == likeliest;
}

$probabilities {
    $name_state next = *state;
    real heads[$NAME_OUTPUTS], options[OPTIONS_AND_PRIMITIVES], moves[MOVES];
    (void)mask;
    if (!consider(&next, observation, heads))
        return false;
    next_options(options, heads);
    real ends = ending(heads, next.option[0]);
    for (int i = 0; i < MOVES; i++)
        probabilities[i] = 0;
    for (int option = 1; option <= OPTIONS_AND_PRIMITIVES; option++) {
        real share = ends * options[option - 1] + (option == next.option[0] ? 1 - ends : 0);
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
    if (next.option[0] == 0 || (draws ? draws[0] : 0.5) < (double)ending(heads, next.option[0])) {
        next_options(options, heads);
        next.option[0] = choose(options, OPTIONS_AND_PRIMITIVES, draws ? draws + 1 : NULL);
    }
    moves_of(moves, heads, next.option[0]);
    actions[0] = next.move[0] = choose(moves, MOVES, draws ? draws + 2 : NULL);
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

---@param policy { layout: options.Heads, greedy: boolean }
---@param program nn.Program
---@return table
return function(policy, program)
  local layout = policy.layout
  program:remember("option", 1, "int") -- the running one, or 0 at the start
  for _, routine in ipairs { "sigmoid", "softmax", "choose" } do
    program:use(routine)
  end
  local code = CODE:format(policy.greedy and 1 or 0, layout.options, layout.choices, layout.terminations and 1 or 0)
  return { action = "int", count = 1, draws = 3, choices = layout.moves, about = ABOUT, code = code }
end
