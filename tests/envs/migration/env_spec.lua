local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv, envs, rl, tensor = sojourn.csv, sojourn.envs, sojourn.rl, sojourn.tensor

local function mean_latency(env, name, episodes, parameters)
  return rl.summarize(rl.evaluate(env, env:baseline(name, parameters), { episodes = episodes })).latency
end

local function system_info(env, copy) return (env.model:system_info(env:get_state(), copy)) end

-- The draws of these cases come from the paper's environment, and the values from its cost and shortest-path routines.
for _, case in ipairs((csv.read(support.fixture "migration/cases.csv"))) do
  local expected = csv.read(support.fixture(("migration/%s_expected.csv"):format(case.case)))
  local function make(changes)
    local rates = {}
    for rate in case.rates:gmatch("%d+") do
      rates[#rates + 1] = tonumber(rate)
    end
    local options =
      { system_info = support.fixture(("migration/%s_input.csv"):format(case.case)), wireless_rates = rates }
    for _, name in ipairs { "cols", "rows", "width", "height", "cpu", "fibre", "hop_delay" } do
      options[name] = case[name]
    end
    return envs.make("migration", tables.merge(options, changes))
  end

  describe("the reference case " .. case.case, function()
    it("has the cell, the rate and the four terms of every slot", function()
      local env = make()
      local rule, observation = env:baseline("recorded"), env:reset()
      for slot, row in ipairs(expected) do
        assert.same({ row.cell, row.rate }, { observation[1][1], observation[1][2] })
        local before = env:get_state()
        local next_observation, reward, terminated, _, info = env:step(rule:act(observation))
        observation = next_observation
        support.near(row.latency, -reward[1], 1e-6)
        assert.equal(slot == case.slots, terminated[1])
        for _, term in ipairs { "uplink", "backhaul", "compute", "migration" } do
          local after = info.episodes and info.episodes[1].metrics[term] or env:get_state()[term][1]
          support.near(row[term], after - before[term][1], 1e-6, term)
        end
      end
    end)

    it("has the paper's accounting with image_every_slot", function()
      local env = make { image_every_slot = true }
      local rollout = rl.Collector(env, env:baseline("recorded")):collect(case.slots)
      support.near(tables.pluck(expected, "latency_every_slot"), -rollout.rewards:flatten(), 1e-6)
    end)

    it("has the optimal path, and the totals of never, always and optimal", function()
      local env = make()
      local rollout = rl.Collector(env, env:baseline("optimal")):collect(case.slots)
      assert.same(tables.pluck(expected, "optimal_action"), rollout.actions:flatten():totable())
      for _, name in ipairs { "never", "always", "optimal" } do
        support.near(case[name], mean_latency(env, name, 1), 1e-6, name)
        support.near(case[name .. "_every_slot"], mean_latency(make { image_every_slot = true }, name, 1), 1e-6, name)
      end
    end)

    it("shows in the full observation what the chosen host then costs", function()
      local env, servers = make { observation = "full" }, case.cols * case.rows
      local inputs = csv.read(env.options.system_info)
      local rollout = rl.Collector(env, env:baseline("recorded")):collect(case.slots)
      assert.same({ 3 * servers + 5 }, env.spaces.observation)
      for slot, row in ipairs(expected) do
        local seen, given = rollout.observations[slot][1]:totable(), inputs[slot]
        local host, previous = given.action, slot > 1 and inputs[slot - 1].action or row.cell
        support.near({
          row.cell,
          previous,
          row.compute,
          row.latency - row.compute,
          row.rate,
          given.cycles_g,
          given.data_mb,
          given["w" .. host],
        }, {
          seen[1],
          seen[2],
          seen[2 + host],
          seen[2 + servers + host],
          seen[2 * servers + 3],
          seen[2 * servers + 4],
          seen[2 * servers + 5],
          seen[2 * servers + 5 + host],
        }, 1e-5)
      end
    end)
  end)
end

describe("the migration env", function()
  it("clamps positions on a border and off the map", function()
    local env = envs.make("migration")
    for _, case in ipairs {
      { 500, 500, 1, 60 },
      { 600, 500, 1, 48 },
      { 1000, 1500, 10, 12 },
      { 8000, 8000, 64, 12 },
      { -1e300, 1e300, 57, 12 },
    } do
      local seen = env:set_state { x = case[1], y = case[2], host = 11 }[1]:totable()
      assert.same({ case[3], case[4] }, { seen[1], seen[2] })
      assert.same({ 11, (case[3] - 1) % 8 + 1, (case[3] - 1) // 8 + 1, 3, 2 }, { table.unpack(seen, 5, 9) })
      assert.near(1 / 100, seen[10], 1e-9)
    end
  end)

  it("draws workloads with the mean and variance of a compound Poisson sum", function()
    local loads = { 0, 0.3, 5, 24, 60 } -- on both sides of the largest mean that is tabulated
    local env = envs.make("migration", { cols = 5, rows = 1, background_load = loads, slots = 20000 })
    env:reset()
    local rows = system_info(env)
    local function moment(low, high, power)
      local raised = power + 1
      return (high ^ raised - low ^ raised) / raised / (high - low)
    end
    local function task(power) return moment(4e5, 4e7, power) * moment(200, 10000, power) / 2 ^ (30 * power) end
    for server, load in ipairs(loads) do
      local work = tensor.new(tables.pluck(rows, "w" .. server), "float64")
      assert.near(load * task(1), work:mean():item(), 4 * math.sqrt(load * task(2) / #rows))
      assert.near(load * task(2), work:var():item(), 0.08 * load * task(2))
    end
    local function column(name) return tensor.new(tables.pluck(rows, name), "float64") end
    local function correlation(a, b) return (rl.standardize(a) * rl.standardize(b)):mean():item() end
    assert.near(0, correlation(column "w3", column "w4"), 0.03)
    assert.near(0, correlation(column("w3"):narrow(1, 1, #rows - 1), column("w3"):narrow(1, 2, #rows - 1)), 0.03)
    local tasks = 2 + math.exp(-2) -- the mean of max(1, Poisson(2))
    support.near(
      { tasks * 2.02e7 / 2 ^ 20, tasks * task(1), 50.25, 2 },
      tables.map(
        { "data_mb", "cycles_g", "image_mb", "move_coef" },
        function(name) return column(name):mean():item() end
      ),
      0.02
    )
  end)

  it("moves its user as San Francisco's taxis move", function()
    local env = envs.make("migration", { copies = 400 })
    local places = rl.Collector(env, env:baseline("never")):collect(100).observations:narrow(3, 6, 2)
    local hops = (places:narrow(1, 2, 99) - places:narrow(1, 1, 99)):abs():sum(3)
    for count, share in pairs { [0] = 0.428, 0.352, 0.197, 0.024 } do
      assert.near(share, hops:eq(count):sum():item() / hops:numel(), 0.012)
    end
  end)

  it("gives an episode the same system info whatever the policy does", function()
    local env = envs.make("migration", { copies = 2, slots = 12, observation = "full" })
    env:reset { inputs = { 7, 7 } }
    local rows = system_info(env)
    for slot = 1, 11 do
      local seen = env:step { slot, 64 - slot }
      assert.same(seen[1]:narrow(1, 131, 67):totable(), seen[2]:narrow(1, 131, 67):totable())
      support.near(rows[slot + 1].w64, seen[1][197], 1e-6)
    end
  end)

  it("replays a file of its own system info to the same bits", function()
    local env, path = envs.make("migration", { slots = 15 }), support.folder() .. "/episode.csv"
    env:reset()
    local rows, columns = env.model:system_info(env:get_state())
    csv.write(path, rows, { columns = columns })
    local replay = envs.make("migration", { system_info = path })
    for _, name in ipairs { "random", "always", "optimal" } do
      assert.equal(mean_latency(env, name, 1), mean_latency(replay, name, 1))
    end
    assert.is_nil(tables.find(tables.pluck(replay:baselines(), "name"), "recorded"))
  end)

  it("draws one random load for every seed and purpose", function()
    local function loads(options)
      return envs.make("migration", tables.merge({ cols = 5 }, options)).model.means.workloads / 95.945
    end
    assert.is_true(loads():equal(loads { seed = 2, purpose = "test" }))
    assert.is_false(loads():equal(loads { load_seed = 2 }))
    assert.is_true((loads():gt(4.99) & loads():lt(20.01)):all():item())
  end)

  it("draws the user and the host on the map", function()
    local env = envs.make("migration", { cols = 2, rows = 2, background_load = { 4, 8, 12, 16 } })
    env:set_state { x = 7000, y = 100, host = 3 }
    assert.equal("[ 9 ] 12\n  3    6*\nslot 1 of 100: user * in cell 2, host [3], 0.0 s so far", env:render())
  end)

  it("refuses bad options and states", function()
    for words, options in pairs {
      ["at most 4096"] = { cols = 1 << 62, rows = 4 },
      ["has 64 values, and 3 by 8 cells need 24"] = { cols = 3, background_load = "rome" },
      ["move_coef must be a number or [low,high]"] = { move_coef = { 3, 1 } },
      ["wireless_rates"] = { wireless_rates = {} },
      ["user_rate must be from"] = { user_rate = 1e18 },
      ["background_load must be from"] = { background_load = 1e18 },
      ["not both"] = { traces = "a", system_info = "b" },
    } do
      support.fails(words, envs.make, "migration", options)
    end
    local env = envs.make("migration")
    support.fails("host must be from 1 to 64", env.set_state, env, { host = 65 })
    support.fails("slot must be from 1 to 100", env.set_state, env, { slot = 0 })
    support.fails("must be finite", env.set_state, env, { x = 0 / 0 })
  end)

  it("names the fault in a file of system info", function()
    local header = "t,x,y,data_mb,cycles_g,image_mb,move_coef,action,"
    for words, contents in pairs {
      ["count from 1"] = "w0,w1\n0,1,1,1,1,1,1,0,5,5\n",
      ["has 1 w columns"] = "w1\n1,1,1,1,1,1,1,1,5\n",
      ["a column named w2"] = "w1,w3\n1,1,1,1,1,1,1,1,5,5\n",
      ["has no rows"] = "w1,w2\n",
      ["line 3: t must count"] = "w1,w2\n1,1,1,1,1,1,1,1,5,5\n3,1,1,1,1,1,1,1,5,5\n",
      ["line 2: action must be from 1 to 2"] = "w1,w2\n1,1,1,1,1,1,1,3,5,5\n",
      ["line 2: x and y must be finite"] = "w1,w2\n1,inf,1,1,1,1,1,1,5,5\n",
      ["line 2, column 10 (w2)"] = "w1,w2\n1,1,1,1,1,1,1,1,5,-5\n",
    } do
      support.fails(
        words,
        envs.make,
        "migration",
        { cols = 2, rows = 1, system_info = support.file("a.csv", header .. contents) }
      )
    end
  end)
end)

describe("the migration baselines", function()
  -- From an independent implementation, over 1000 episodes or more. Thompson's are over 150.
  for preset, means in pairs {
    published = {
      random = 2454,
      always = 1555,
      never = 1352,
      thompson = 954,
      hysteresis = 768,
      blind = 768,
      optimal = 734,
    },
    tracking = {
      random = 3391,
      always = 1556,
      never = 2058,
      thompson = 1639,
      hysteresis = 1287,
      blind = 1243,
      optimal = 1147,
    },
  } do
    it("have their known means in the preset " .. preset, function()
      local env = envs.make("migration", { preset = preset, copies = 300 })
      for name, mean in pairs(means) do
        local tolerance = (name == "never" or name == "thompson") and 0.05 or 0.02
        assert.near(
          mean,
          mean_latency(env, name, 300, { horizon = preset == "tracking" and 3 or 100 }),
          tolerance * mean
        )
      end
    end)
  end

  it("include an optimum that equals the best of all sequences of hosts", function()
    for seed = 1, 8 do
      local servers, slots = 6, 4
      local options =
        { cols = 3, rows = 2, slots = slots, seed = seed, hop_delay = seed / 4, image_every_slot = seed % 2 == 0 }
      local env = envs.make("migration", tables.merge(options, { copies = servers ^ slots }))
      local sequences, totals = tensor.range(0, env.copies - 1), 0
      env:reset { inputs = tensor.ones(env.copies, "int64") }
      for slot = 1, slots do
        totals = totals - select(2, env:step(sequences // math.tointeger(servers ^ (slot - 1)) % servers + 1))
      end
      support.near(totals:min():item(), mean_latency(envs.make("migration", options), "optimal", 1))
    end
  end)

  it("break the optimum's ties towards the lowest host", function()
    local free = { hop_delay = 0, move_coef = 0, image_mb = 0, task_bits = 0, background_load = 0, slots = 3 }
    local env = envs.make("migration", free)
    assert.same({ 1, 1, 1 }, rl.Collector(env, env:baseline("optimal")):collect(3).actions:flatten():totable())
  end)

  it("move under hysteresis only if the slots left repay it", function()
    -- The second server saves 3 s a slot, and the move costs 10 s.
    local options =
      { cols = 2, rows = 1, background_load = { 8, 4 }, hop_delay = 0, task_bits = 0, image_mb = 0, move_coef = 10 }
    local env = envs.make("migration", options)
    for _, case in ipairs { { 3, 1, 1 }, { 4, 1, 2 }, { 4, 97, 2 }, { 4, 98, 1 } } do
      local observation = env:set_state { host = 1, slot = case[2] }
      assert.equal(case[3], env:baseline("hysteresis", { horizon = case[1] }):act(observation):item())
    end
  end)
end)
