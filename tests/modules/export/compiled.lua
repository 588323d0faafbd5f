-- Compiles an exported policy, and plays the same steps through it and through the runtime.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local rl, tensor = sojourn.rl, sojourn.tensor

local compiled = {}

compiled.CC = (os.getenv("CC") or "cc")
  .. " -std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Wdouble-promotion -Werror"

-- Reads records of doubles: episode start, observation, mask, draws. Writes floats: outputs, probabilities, the
-- likeliest actions and the drawn ones.
local DRIVER = [[
#include <stdio.h>
#include "policy.c"
#ifdef REALS
enum { POLICY_CHOICES = 0 };
typedef float action;
#define MASK
#else
typedef int action;
#define MASK mask,
#endif
int main(void) {
    enum { SEEN = POLICY_OBSERVATION_SIZE, CHOICES = POLICY_CHOICES, ACTIONS = POLICY_ACTIONS };
    static policy_state states[ROWS];
    double record[1 + SEEN + CHOICES + POLICY_DRAWS];
    for (int step = 0; fread(record, sizeof record, 1, stdin); step++) {
        policy_state *state = &states[step % ROWS];
        float observation[SEEN], out[POLICY_OUTPUTS + CHOICES + 2 * ACTIONS], *next = out + POLICY_OUTPUTS;
        action likeliest[ACTIONS], drawn[ACTIONS];
        if (record[0] > 0 || step < ROWS) policy_reset(state);
        for (int i = 0; i < SEEN; i++) observation[i] = (float)record[1 + i];
        policy_outputs(state, observation, out);
#ifndef REALS
        bool mask[CHOICES];
        for (int i = 0; i < CHOICES; i++) mask[i] = record[1 + SEEN + i] > 0;
        if (!policy_probabilities(state, observation, mask, next)) return 1;
#endif
        policy_state copy = *state;
        if (!policy_act(&copy, observation, MASK NULL, likeliest)) return 2;
        if (!policy_act(state, observation, MASK record + 1 + SEEN + CHOICES, drawn)) return 3;
        for (int i = 0; i < ACTIONS; i++) {
            next[CHOICES + i] = (float)likeliest[i];
            next[CHOICES + ACTIONS + i] = (float)drawn[i];
        }
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
]]

--- Compiles `main` beside the folder's files and runs it.
function compiled.run(folder, main, flags, redirections)
  files.write(folder .. "/main.c", main)
  local outcome = support.shell(
    ("%s main.c %s -o main -lm && ./main %s"):format(compiled.CC, flags or "", redirections or ""),
    folder
  )
  if outcome.status ~= 0 then error(("status %d: %s"):format(outcome.status, outcome.stderr), 2) end
  return outcome.stdout
end

-- Stands in for an option policy's stream, and answers from each row's three draws. A row's last call is `choice`.
local function scripted(draws)
  local row = 1
  return {
    uniform = function() return draws[row][1] end,
    integer = function(_, count) return math.floor(draws[row][2] * count) + 1 end,
    choice = function(_, chances)
      local rest, move = draws[row][3] - chances[1], 1
      while rest >= 0 and move < #chances do
        move, rest = move + 1, rest - chances[move + 1]
      end
      row = row + 1
      return move
    end,
  }
end

local function step_options(policy, observation, info, rng)
  local step = { draws = rng:uniform({ #observation, 3 }, "float64") }
  step.outputs = tensor.new((policy:consider(observation, info)), "float64")
  step.probabilities = policy:probabilities(observation, info)
  policy.rng = scripted(step.draws:totable())
  step.drawn = policy:act(observation, info)
  return step
end

local function step_plain(policy, observation, info, rng)
  local step, twin, spaces = {}, sojourn.store.copy(rng), policy.options.spaces
  step.probabilities = not spaces.low and policy:probabilities(observation, info) or nil
  policy.rng = twin
  step.drawn, step.outputs = policy:act(observation, info)
  step.likeliest = policy:distribution(step.outputs, info.mask):mode()
  if spaces.low then
    step.draws = rng:normal(step.drawn.shape)
    step.drawn = step.drawn:maximum(spaces.low):minimum(spaces.high)
    step.likeliest = step.likeliest:maximum(spaces.low):minimum(spaces.high)
  else
    step.draws = rng:uniform(step.drawn.shape, "float64")
  end
  return step
end

-- The largest difference, as a share of 1 + |expected|.
local function largest_error(expected, actual)
  local errors = (expected - actual):abs() / (expected:abs() + 1)
  errors = tensor.where(expected:eq(actual), 0, errors)
  return errors:isfinite():all():item() and errors:max():item() or math.huge
end

--- Plays `policy` on `env` for `count` observations, and returns how far the folder's policy.c is from it: the largest
--- errors of `outputs` and `probabilities`, and how many `likeliest` and `drawn` actions differ.
function compiled.differences(folder, policy, env, count)
  local play = getmetatable(policy) == rl.Policy and step_plain or step_options
  local rng, records, steps = sojourn.random.new(7), {}, {}
  local observation, info = env:reset()
  local rows = #observation
  local function flat(values) return tensor.new(values, "float64"):reshape(rows, -1) end
  policy:reset()
  for index = 1, math.ceil(count / rows) do
    local step = play(policy, observation, info, rng)
    local mask = step.probabilities and { info.mask or tensor.ones(step.probabilities.shape) } or {}
    local parts = tables.join({ info.episode_start or tensor.zeros(rows), observation }, mask, { step.draws })
    records[index], steps[index] = tensor.cat(tables.map(parts, flat), 2):tobytes(), step
    local outcome = { env:step(step.drawn) }
    observation, info = outcome[1], outcome[5]
  end
  files.write(folder .. "/in", table.concat(records))
  local flags = ("-O1 -DROWS=%d %s"):format(rows, policy.bounds and "-DREALS" or "")
  local bytes = compiled.run(folder, DRIVER, flags, "<in")
  local answers = tensor.frombytes(bytes, { rows * #steps, #bytes // (4 * rows * #steps) }, "float32"):to("float64")

  local found, column = {}, 1
  for _, name in ipairs { "outputs", "probabilities", "likeliest", "drawn" } do
    if steps[1][name] then
      local expected = tensor.cat(tables.map(tables.pluck(steps, name), flat), 1)
      local actual = answers:narrow(2, column, expected:size(2))
      local whole = steps[1][name].dtype == "int64"
      found[name] = whole and expected:ne(actual):sum():item() or largest_error(expected, actual)
      column = column + expected:size(2)
    elseif name == "likeliest" then
      column = column + 1
    end
  end
  return found
end

--- Asserts agreement to 1e-5. A choice may differ where rounding decides it, which is about once in a million.
function compiled.agrees(folder, policy, env, count)
  for name, difference in pairs(compiled.differences(folder, policy, env, count)) do
    local limit = math.type(difference) == "integer" and 2 or 1e-5
    if difference > limit then error(("the %s differ by %s"):format(name, difference), 2) end
  end
end

return compiled
