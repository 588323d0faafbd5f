--- A policy as one C99 file.
local Program = require("sojourn.nn").Program
local tables = require "sojourn.core.tables"

local resolve = require("sojourn.core.options").checker(...)

--- What a policy's `emit_c_actions` returns. The texts may hold the `$words` that are filled in here.
---@class export.Actions.options
---@field action "int"|"float" The C type of one.
---@field count Count Actions in a step.
---@field draws Count Random numbers that a step takes.
---@field choices? Count The size of the mask and of the probabilities; real actions have neither.
---@field about? string[] Paragraphs of the header comment. Default: {}.
---@field code string Defines `act`, and `probabilities` if there are choices.

local FILE = [[
/*
$header
 */
#ifndef $NAME_DECLARED
#define $NAME_DECLARED

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    $NAME_OBSERVATION_SIZE = $observation_size,
    $NAME_ACTIONS = $count, /* in one step */
$declare_choices    $NAME_DRAWS = $draws, /* random numbers in one step */
    $NAME_OUTPUTS = $output_size /* of the network */
};
$named_constants
/* $state_is */
typedef struct {
    $fields
} $name_state;

/* Starts an episode. */
void $name_reset($name_state *state);

/* Decides, and moves the state on. Returns false, with the state as it was, if there is no action to take: nothing is
 * legal, or the observation leads to NaN. */
$act;
$declare_probabilities
/* What the network gives, before any mask. The state stays as it is. */
$outputs;

#ifdef __cplusplus
}
#endif
#endif

#ifndef $NAME_DECLARATIONS_ONLY

#include <math.h>

typedef $real real;

$routines

$constants

/* Runs the network on one observation. */
static void evaluate($name_state *state, const float *observation, real *outputs) {
    (void)state;
    $statements
}

static $name_state cleared; /* all zeros, and never written */

void $name_reset($name_state *state) {
    if (state)
        *state = cleared;
}

$outputs {
    $name_state next = $recall;
    real values[$NAME_OUTPUTS];
    evaluate(&next, observation, values);
    for (int i = 0; i < $NAME_OUTPUTS; i++)
        outputs[i] = (float)values[i];
}

$code

#endif
]]

local SIGNATURES = {
  act = [[
bool $name_act(
    $name_state *state,
    const float observation[$NAME_OBSERVATION_SIZE],
$declare_mask    const double *draws /* [$NAME_DRAWS], or NULL */,
    $action actions[$NAME_ACTIONS])]],
  probabilities = [[
bool $name_probabilities(
    const $name_state *state,
    const float observation[$NAME_OBSERVATION_SIZE],
$declare_mask    float probabilities[$NAME_CHOICES])]],
  outputs = [[
void $name_outputs(
    const $name_state *state,
    const float observation[$NAME_OBSERVATION_SIZE],
    float outputs[$NAME_OUTPUTS])]],
}

--- The words that are empty for real actions.
local FOR_CHOICES = {
  declare_choices = "    $NAME_CHOICES = $choices, /* the size of the mask */\n",
  declare_mask = "    const bool *mask /* [$NAME_CHOICES], or NULL */,\n",
  mask_argument = "mask, ",
  declare_probabilities = [[

/* The chance with which each choice would be drawn. The state stays as it is. Returns false for NaN. */
$probabilities;
]],
}

local USAGE = [[
    $name_state state;
    $action actions[$NAME_ACTIONS];
    $name_reset(&state);  // at the start of each episode
    $name_act(&state, observation, $mask_argumentNULL, actions);  // at each step]]

local OBSERVING = "The observation is %s floats,%s just as the env gives it. Any normalising is done here."
local COST = "The weights take %d bytes, and the layers %d bytes of stack."

local BUILDING = [[
It is C99, allocates nothing and needs only <math.h> (link with -lm). Threads may call it at once, each with a state of
its own. Include it in one source file, or compile it alone and define $NAME_DECLARATIONS_ONLY before including it
elsewhere. Do not use -ffast-math: masks rest on infinities.]]

--- Text that can neither end a comment nor splice its lines: no star, backslash, trigraph or control character is
--- left, and no dollar for `fill` to read.
---@param words string
---@return string
local function harmless(words) return (words:gsub("[^ -~]", "_"):gsub("[*\\?$]", "_")) end

---@param words string
---@return string
local function paragraph(words)
  local list = {}
  for word in words:gmatch("%S+") do
    list[#list + 1] = word
  end
  return Program.wrap(list, " * ")
end

--- Replaces each `$word` by the longest key of `values` that it starts with, and so on within what comes in.
---@param template string
---@param values table<string, string>
---@return string
local function fill(template, values)
  return (
    template:gsub("%$([%a_]+)", function(word)
      for length = #word, 1, -1 do
        local value = values[word:sub(1, length)]
        if value then return fill(value, values) .. word:sub(length + 1) end
      end
    end)
  )
end

--- The words that depend on whether the policy remembers anything.
---@param fields string[]
---@return table<string, string>
local function memory(fields)
  return {
    state_is = fields[1] and "What one agent remembers within an episode."
      or "This policy remembers nothing, so NULL will do for its state.",
    fields = fields[1] and table.concat(fields, "\n    ") or "char nothing;",
    recall = fields[1] and "*state" or "state ? *state : cleared",
    keep = fields[1] and "    *state = next;\n" or "",
  }
end

---@param program nn.Program
---@param actions export.Actions.options
---@param observation nn.Array
---@param origin string[]
---@param values table<string, string>
---@return string
local function header(program, actions, observation, origin, values)
  local bytes, layout = program.real == "float" and 4 or 8, #observation.shape > 1 and " row by row," or ""
  local size = table.concat(observation.shape, " x ")
  local seen, cost = OBSERVING:format(size, layout), COST:format(program.weights * bytes, program.scratch * bytes)
  local parts = tables.map(tables.map(origin, harmless), paragraph)
  table.insert(parts, (fill(USAGE, values):gsub("[^\n]+", " * %0")))
  for _, words in ipairs(tables.join({ seen }, actions.about, { BUILDING, cost })) do
    table.insert(parts, paragraph(fill(words, values)))
  end
  return table.concat(parts, "\n *\n")
end

---@param policy rl.Policy or another module with `emit_c_actions`
---@param shape integer[] of an observation
---@param name string starts every name that the file makes public
---@param origin string[] paragraphs that open the header comment
---@param named_constants? string declarations of the env's own names
---@return string
return function(policy, shape, name, origin, named_constants)
  Program.check_emitter(policy, "it", "emit_c_actions", "act", "distribution", "probabilities")
  local program, observation = Program(policy), Program.array("observation", shape)
  local input = observation
  if program.real == "double" then
    input = program:declare("input", shape)
    program:write("for (int i = 0; i < %d; i++)\n        %s[i] = (real)observation[i];", input.count, input.name)
  end
  local output, parts = program:emit(policy, input), program.parts
  local actions = resolve("export.Actions", policy:emit_c_actions(program, output), "the result of emit_c_actions")
  program:call("place", "outputs", output.name, 1, output.count, output.count)

  local kind = tables.map_values(FOR_CHOICES, function(words) return actions.choices and words or "" end)
  local values = tables.merge(SIGNATURES, kind, tables.map_values(actions, tostring), memory(parts.fields), {
    observation_size = tostring(observation.count),
    output_size = tostring(output.count),
    name = name,
    named_constants = named_constants or "",
    NAME = name:upper(),
    real = program.real,
    f = program.suffix,
    constants = table.concat(parts.constants, "\n\n"),
    routines = table.concat(parts.routines, "\n\n"),
    statements = table.concat(parts.statements, "\n    "),
  })
  values.header = header(program, actions, observation, origin, values)
  return fill(FILE, values)
end
