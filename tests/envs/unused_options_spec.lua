-- An env's option either changes what happens, or the user hears that it does not.
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

--- All that an env shows in some steps, and what was remarked on making it.
local function play(name, options)
  local heard <close> = remarks.listen()
  local env = sojourn.envs.make(name, tables.merge(options, { copies = 4 }))
  local shown = { env:reset():totable() }
  for step = 1, 120 do
    local actions = tables.map(
      sojourn.tensor.range(1, env.rows):totable(),
      function(row) return 1 + (row * step // 3) % env.spaces.actions end
    )
    local observation, reward = env:step(actions)
    shown[#shown + 1] = { observation:totable(), reward:totable() }
  end
  return shown, table.concat(heard, "\n")
end

local function file_of(name, header, line)
  return support.file(name, header .. table.concat(tables.map(sojourn.tensor.range(0, 99):totable(), line)))
end

local function cases()
  local trace = file_of("jobs.csv", "gap,size\n", function(job) return ("%d,%d\n"):format(job % 3, 1 + job % 7) end)
  local log = file_of("log.csv", "time,x,y\n", function(fix) return ("%d,%d,900\n"):format(60 * fix, 70 * fix + 5) end)
  local samples = file_of("cars.txt", "", function(fix) return ("%d %d 900\n"):format(fix % 5, 70 * fix) end)
  local info = support.file("info.csv", "t,x,y,data_mb,cycles_g,image_mb,move_coef,w1,w2\n1,2,3,4,5,6,7,8,9\n")
  local sizes = { mean_gap = 20, size_distribution = "uniform", min_size = 5, max_size = 700, pareto_shape = 3 }
  local driving = { p_go = 0.9, p_stop = 0.9, load_seed = 2, stride = 2, period = 50, samples = 12, user_rate = 5 }
  return {
    { "loadbalance", {}, sizes, { test_share = 0.5, trace_part = "test", time_unit = "milliseconds" } },
    { "loadbalance", { preset = "example2" }, { min_size = 5, pareto_scale = 7 } },
    { "loadbalance", { trace = trace }, sizes, { test_share = 0.5, time_unit = "milliseconds" } },
    { "gridworld", {}, { center = false } },
    { "gridworld", { observation = "image" }, { center = false } },
    { "spectrum", { channels = 2 }, { users = 4, collision_penalty = 1, collision_cost = 1 } },
    {
      "spectrum",
      { min_users = 2, max_users = 3, reward = "competitive" },
      { users = 4, collision_penalty = 1, collision_cost = 1 },
    },
    { "migration", {}, driving, { training_traces = { 2, 2 } } },
    { "migration", { traces = log, slots = 3, min_path = 0, cols = 20 }, driving },
    { "migration", { traces = samples, slots = 3 }, driving },
    {
      "migration",
      { system_info = info, cols = 2, rows = 1 },
      driving,
      { slots = 7, image_mb = 3, background_load = 1 },
    },
  }
end

describe("an option of an env", function()
  it("is said to be unused exactly when it changes nothing", function()
    for _, case in ipairs(cases()) do
      local name, base = case[1], case[2]
      local before, remarked = play(name, base)
      assert.equal("", remarked)
      for option, value in pairs(tables.merge(table.unpack(case, 3))) do
        local after, said = play(name, tables.merge(base, { [option] = value }))
        local is_noted = said:find("does not use " .. option, 1, true) ~= nil
        assert.equal(tables.equal(before, after), is_noted, ("%s, %s: %s"):format(name, option, said))
      end
    end
  end)

  it("is noted in the results, if scoring or a file takes its place", function()
    local trace = "trace=" .. support.file("jobs.csv", "arrival,size\n0,5\n1,5\n")
    local printed = support.command({ "baselines", "loadbalance", trace, "episode_jobs=1", "test_share=0.5" }).stdout
    assert.matches("does not use episode_jobs to score a trace.*does not use test_share", printed)
    local heard <close> = remarks.listen()
    local network = { { class = "a", station = "s", arrival_rate = 1, service_rate = 2 } }
    sojourn.envs.make("queueing", { network = network, preset = "sixclass_3" })
    assert.same({ "The env queueing does not use preset with a network of your own." }, { table.unpack(heard) })
  end)
end)
