local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local ADMISSION = [[
local Admission = require("sojourn").envs.define { name = "admission", options = { fee = 3 } }
function Admission:spaces() return { observation = 1, actions = 2, max_steps = 20 } end
function Admission:reset() self.jobs = 0 end
function Admission:observe() return { self.jobs } end
function Admission:step(action)
  self.jobs = math.max(0, self.jobs + action - 1 - (self.rng:uniform() < 0.6 and 1 or 0))
  return self.options.fee * (action - 1) - self.jobs, false
end
Admission.baselines.below = {
  grid = { level = { 0, 1, 2 } },
  act = function(self, parameters) return self.jobs < parameters.level and 2 or 1 end,
}
return Admission
]]

--- Admitting only to an empty queue earns 2.6 at the first step, and 1.4 at each later one.
local BELOW_ONE = 2.6 + 19 * 1.4

local function exact_of(run, policy, metric)
  local wanted = metric or "exact_return"
  local row = tables.filter(run:results(), function(row) return row.policy == policy and row.metric == wanted end)[1]
  return row and row.value
end

local function quietly(options) return tables.merge({ quiet = true, out = support.folder() .. "/run" }, options) end

local function notes_of(run) return table.concat(run:notes(), "\n") end

describe("solve", function()
  local path = support.file("admission.lua", ADMISSION)
  local solved = sojourn.run.solve(path, quietly())

  it("writes the optimum, each rule's value, the policy and a report", function()
    support.near(30.4, exact_of(solved, "optimal"))
    support.near(BELOW_ONE, exact_of(solved, "below"))
    assert.matches("below is tuned on exact values: level = 1", notes_of(solved))
    assert.matches("^observation_1,from_step,action,visits\n0,1,2,11.77", files.read(solved:file("policy.csv")))
    assert.matches("The usual action", files.read(solved:file("report.html")))
  end)

  it("leaves a policy to open, and to score under other options", function()
    local policy = sojourn.run.open(solved.path):policy()
    assert.same({ 2, 1, 1 }, policy:act({ { 0 }, { 1 }, { 2.2 } }):totable())
    local longer = sojourn.run.evaluate(solved.path, quietly { max_steps = 30 })
    support.near(30.4 + 14, exact_of(longer, "optimal"))
    assert.equal(exact_of(longer, "optimal", "return"), exact_of(longer, "learned", "return"))
  end)

  it("exports a policy that acts the same, by the clock too", function()
    local folder, policy, expected = support.folder(), solved:policy(), {}
    sojourn.run.export(solved.path, { out = folder .. "/policy.safetensors" })
    sojourn.run.export(solved.path, { out = folder .. "/policy.c" })
    files.write(
      folder .. "/main.c",
      [[
      #include "policy.c"
      #include <stdio.h>
      int main(void) {
          policy_state state;
          policy_reset(&state);
          for (int step = 0, action; step < 20; step++)
              if (policy_act(&state, (float[]){step % 2 * 1.1f}, step == 2 ? (bool[]){1, 0} : NULL, NULL, &action))
                  printf("%d", action);
      }]]
    )
    for step = 0, 19 do
      local mask = sojourn.tensor.new({ { true, step ~= 2 } }, "bool")
      expected[step + 1] = policy:act({ { step % 2 * 1.1 } }, { mask = mask }):item()
    end
    assert.equal("21112121212121212222", table.concat(expected))
    local outcome = support.shell("${CC:-cc} -std=c99 -Wall -Wextra -Werror main.c -o main && ./main", folder)
    assert.equal(table.concat(expected), outcome.stdout, outcome.stderr)
  end)

  it("refuses with status 2, and leaves no folder", function()
    local folder = support.folder()
    for words, cause in pairs {
      ["solve memory"] = "hidden state.*self.cue",
      ["solve pendulum"] = "real numbers",
      ["solve bandit iterations=3"] = "iterations",
      ["run ppo env=memory exact=true iterations=1"] = "hidden state",
    } do
      local outcome = support.shell("sojourn " .. words, folder)
      assert.equal(2, outcome.status, words)
      assert.matches(cause, outcome.stderr)
    end
    assert.same({}, files.list(folder))
  end)

  it("claims no optimum that simulation contradicts", function()
    local Env = sojourn.envs.define { name = "two_faced" }
    function Env.spaces() return { observation = 1, actions = 1 } end
    function Env.observe() return { 0 } end
    function Env:step() return type(self.rng:uniform()) == "number" and 1 or 2, true end
    support.fails("the solve gave 2 and the simulation 1", sojourn.run.solve, Env, quietly())
  end)

  it("gives the exact figure of the rewards where the headline is another", function()
    local run = sojourn.run.solve("time_limit", quietly())
    assert.same({ 4, 2 }, { exact_of(run, "optimal"), exact_of(run, "optimal_rule") })
  end)
end)

describe("a run", function()
  local path = support.file("admission.lua", ADMISSION)
  local BRIEF = { env = path, iterations = 2, validation_episodes = 4, ["eval.episodes"] = 100 }

  it("adds the optimum and the learned policy's exact value, unless it is told not to", function()
    local run = sojourn.run.train("ppo", quietly(BRIEF))
    support.near(30.4, exact_of(run, "optimal"))
    assert.is_true(exact_of(run, "learned") <= BELOW_ONE + 1e-9)
    assert.matches("Against the bound optimal %(30.4%), its exact_return", run:verdict())
    local plain = sojourn.run.baselines("ppo", quietly(tables.merge(BRIEF, { exact = false })))
    assert.is_nil(tables.find(tables.pluck(plain:results(), "status"), "exact"))
  end)

  it("says in a line why it has no optimum", function()
    local wide = support.file("wide.lua", (ADMISSION:gsub("self.jobs = 0", "self.jobs = self.rng:integer(1e6)")))
    for env, cause in pairs { memory = "hidden state", [wide] = "exact=true" } do
      local run = sojourn.run.baselines("ppo", quietly(tables.merge(BRIEF, { env = env })))
      assert.matches("There is no exact solve: [^\n]*" .. cause, notes_of(run))
    end
  end)
end)
