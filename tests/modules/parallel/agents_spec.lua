-- Several workers on one agent of `options`. These are here so that `make races` runs them.
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function train(options)
  return support.train(
    "options",
    tables.merge({
      map = "two_rooms",
      goal_locations = { { 2, 5 }, { 2, 2 }, { 5, 5 } },
      episodes_per_goal = 4,
      summary_interval = 6,
      max_length = 40,
      hidden = { 8 },
      features = 8,
      replay_capacity = 100,
      warmup_steps = 500,
      directions_every = 2,
      workers = 3,
      ["eval.a3c"] = false,
    }, options)
  )
end

describe("the workers of options", function()
  for _, options in ipairs {
    { recipe = "ac", trunk = "mlp", workers = 8 },
    { recipe = "eoc", directions = "online" },
    { recipe = "lstm", representation = "dsf", sr_matrix = "dynamic", directions = "online" },
    { recipe = "eigenoc" },
  } do
    it("all finish each goal before any starts the next, with " .. options.recipe, function()
      local run = train(options)
      local log, workers = sojourn.csv.read(run:file("episodes.csv")), run.config.options.workers
      assert.equal(12 * workers, #log)
      -- An episode is counted after its last update, and the log is in that order.
      for index, row in ipairs(log) do
        assert.equal((index - 1) // (4 * workers) + 1, row.goal_index)
        assert.equal((log[index - 1] or { total_steps = 0 }).total_steps + row.length, row.total_steps)
      end
    end)
  end

  it("all update the global network and optimizer", function()
    local run = train { recipe = "a3c", trunk = "mlp", max_length = 1 }
    local updates = sojourn.store.load(run:checkpoint())["agent.optimizer.steps"]:max():item()
    assert.is_true(updates > 24 and updates <= 36) -- a race may lose a few
  end)

  it("learn one successor matrix together", function()
    local run = train { recipe = "sr", gamma = 0.5, total_steps = 6001 }
    assert.equal(6001, table.remove(run:metrics()).total_steps)
    assert.is_true(support.result(run, "learned", "sr_error").value < 0.1)
  end)

  it("all stop at the limit on steps", function()
    local run = train { recipe = "oc", total_steps = 300 }
    local steps = table.remove(run:metrics()).total_steps
    assert.is_true(steps >= 300 and steps < 300 + 3 * 40)
    assert.matches("total_steps stopped learned", table.concat(run:notes()))
  end)
end)
