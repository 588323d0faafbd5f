local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function make(spaces)
  local Named = sojourn.envs.define { name = "named" }
  function Named.spaces() return tables.merge({ observation = 2, actions = 2, max_steps = 3 }, spaces) end
  function Named.observe() return { 0.1, 2 } end
  function Named.step() return 0, false end
  return sojourn.envs.make(Named)
end

describe("an env's names", function()
  it("are numbered unless it gives them", function()
    assert.same(
      { observations = { "observation_1", "observation_2" }, actions = { "action 1", "action 2" } },
      make({}):names()
    )
    local grouped = make { actions = { 1, 2 } }
    assert.same({ "action 1", "action 1", "action 2" }, grouped:names().actions)
    assert.same({ "action_1", "action_2" }, grouped:names().groups)
  end)

  it("of a matrix's columns are repeated for each row", function()
    local env = make { observation = { 2, 2 }, observation_names = { "jobs", "rate" } }
    assert.same({ "jobs_1", "rate_1", "jobs_2", "rate_2" }, env:names().observations)
  end)

  it("come from C too, and are printed", function()
    local env = sojourn.envs.make "cartpole"
    assert.same({ "push left", "push right" }, env:names().actions)
    assert.matches("\n  observations: position, velocity, angle, angular_velocity\n", tostring(env))
  end)

  it("label a batch, in columns that never share a name", function()
    local env = make { observation_names = { "action", "jobs" }, action_names = { "wait", "go" } }
    local rows, columns = env:label(env:reset(), { 2 })
    assert.same({ "observation_action", "jobs", "action", "action_name" }, columns)
    assert.same({ { observation_action = 0.1, jobs = 2, action = 2, action_name = "go" } }, rows)
    local grouped =
      make { actions = { 2, 2 }, action_names = { "a", "b", "a", "c" }, group_names = { "left", "right" } }
    rows = grouped:label({ { 1, 2 } }, { { 0, 2 } })
    assert.same({ "", "c" }, { rows[1].left_name, rows[1].right_name })
    support.fails("2 numbers in each row", env.label, env, { 1, 2, 3 })
  end)

  it("are checked", function()
    support.fails("observation_names must have 2 names, got 1", make, { observation_names = { "jobs" } })
    support.fails('action_names has "go" twice', make, { action_names = { "go", "go" } })
    support.fails("name 2 must be one line of text", make, { action_names = { "go", "a\nb" } })
    support.fails("group_names needs actions in groups", make, { group_names = { "left" } })
  end)

  it("reach the table of an optimum and the C file, whatever they hold", function()
    local source = files.read(support.root .. "/scripts/templates/env.lua")
    source = source:gsub('{ "jobs" }', '{ "value" }'):gsub('"turn away", "admit"', '"*/ $name é", "=2 go"')
    local solved = sojourn.run.solve(support.file("env.lua", source), { out = support.folder(), quiet = true })
    local table_of_states = files.read(solved:file("policy.csv"))
    assert.matches("^observation_value,legal,from_step,action,action_name,visits\n0,1 2,1,2,'=2 go,", table_of_states)

    local folder = support.folder()
    sojourn.run.export(solved.path, { out = folder .. "/policy.c" })
    files.write(
      folder .. "/main.c",
      [[#include "policy.c"
        int main(void) {
          policy_state state;
          float seen[POLICY_OBSERVATION_SIZE];
          int actions[POLICY_ACTIONS];
          policy_reset(&state);
          seen[POLICY_INPUT_VALUE] = 0;
          policy_act(&state, seen, NULL, NULL, actions);
          return actions[0] != POLICY_ACTION_NUMBER_2_GO || POLICY_ACTION_NAME != 1;
        }]]
    )
    local outcome = support.shell("cc -std=c99 main.c -lm && ./a.out", folder)
    assert.same({ 0, "" }, { outcome.status, outcome.stderr })
  end)
end)
