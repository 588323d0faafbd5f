local reference = require "tests.envs.spectrum.reference"
local sojourn = require "sojourn"
local spectrum = require "sojourn.envs.spectrum"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl, tensor = sojourn.envs, sojourn.rl, sojourn.tensor

local METRICS = { "throughput", "collision", "idle", "silent", "sum_rate", "jain", "top_share", "log_utility" }

local function started(options)
  local env = envs.make("spectrum", options)
  return env, env:reset()
end

describe("the spectrum env", function()
  local cases = reference.cases()
  for _, name in ipairs(tables.sorted_keys(cases)) do
    local case = cases[name]

    it("gives the reference observations and rewards of " .. name, function()
      for _, mode in ipairs { "sense", "ack" } do
        for _, reward in ipairs { "sum", "competitive", "fair" } do
          local env = started(tables.merge(case.options, { mode = mode, reward = reward }))
          for slot, users in ipairs(case.slots) do
            local observation, rewards, terminated, truncated, info = env:step(case.actions[slot])
            local seen = tables.map(tables.pluck(users, "obs_" .. mode), reference.numbers)
            support.near(seen, info.final_observation or observation, 1e-8)
            support.near(tables.pluck(users, "r_" .. reward), rewards, 1e-8)
            assert.same({ false, slot == case.T }, { terminated:any():item(), truncated:all():item() })
          end
        end
      end
    end)

    it("gives the reference metrics and curve of " .. name, function()
      local env = envs.make("spectrum", case.options)
      local player = reference.player(case, env.spaces)
      local metrics = rl.evaluate(env, player, { episodes = 1 })[1].metrics
      for _, metric in ipairs(METRICS) do
        support.near(case[metric], metrics[metric], 1e-8, metric)
      end
      support.near(reference.numbers(case.curve), spectrum.throughput_by_slot(env, player, 1), 1e-8)
    end)
  end

  it("starts each episode with the capacities and zeros", function()
    local env, first = started { users = 1, capacities = { 2, 0.5 }, slots = 1 }
    assert.same({ { 0, 0, 0, 2, 0.5, 0 } }, first:totable())
    assert.same(first:totable(), env:step({ 2 }):totable())
  end)

  it("charges the collision cost to those who collided", function()
    local env = started { users = 4, capacities = { 1, 3 }, reward = "competitive", collision_cost = 0.5 }
    assert.same({ -0.5, 3, -0.5, 0 }, select(2, env:step { 2, 3, 2, 1 }):totable())
  end)

  it("swaps two users' outcomes when they swap actions", function()
    local options = { users = 4, channels = 2, reward = "competitive" }
    local seen, paid = started(options):step { 3, 2, 2, 1 }
    local swapped_seen, swapped_paid = started(options):step { 2, 3, 2, 1 }
    support.near(seen:index_select(1, { 2, 1, 3, 4 }), swapped_seen)
    support.near(paid:index_select(1, { 2, 1, 3, 4 }), swapped_paid)
  end)

  it("draws the number of users uniformly from a range", function()
    local _, _, info = started { min_users = 3, max_users = 5, copies = 3000 }
    local counts = info.active:reshape(3000, 5):sum(2)
    for users = 3, 5 do
      assert.near(1000, counts:eq(users):sum():item(), 80) -- three deviations
    end
  end)

  it("leaves absent users out of the collisions, rewards and metrics", function()
    local env = started { min_users = 1, max_users = 4, slots = 1 }
    env:set_state { users = 2 }
    local _, reward, _, _, info = env:step { 2, 1, 2, 2 }
    assert.same({ 1, 1, 0, 0 }, reward:totable())
    local metrics = info.episodes[1].metrics
    assert.same({ 1, 0.5, 0.5 }, { metrics.throughput, metrics.silent, metrics.jain })
  end)

  it("passes envs.check with a range of users and several channels", function()
    local options = { min_users = 1, max_users = 5, capacities = { 1, 2 }, reward = "fair" }
    assert(envs.check("spectrum", options))
  end)

  it("draws what each user did", function()
    local env = started { users = 4, capacities = { 1, 3 } }
    env:step { 2, 3, 2, 1 }
    assert.matches("1 +collided on channel 1 +0\n2 +sent on channel 2 +3\n.*4 +silent", env:render())
  end)

  it("refuses options that do not fit together", function()
    for words, options in pairs {
      ["give both min_users and max_users"] = { max_users = 5 },
      ["min_users must be at most max_users"] = { min_users = 6, max_users = 5 },
      ["an entry for each of 3 channels"] = { channels = 3, capacities = { 1, 2 } },
      ["an entry for each of 1 channels"] = { capacities = {} },
      ["above 0"] = { capacities = { 1, 0 } },
      ["from 1e-30 to 1e+30"] = { capacities = { 1e-60 } },
      ["at most 10000"] = { channels = 1e12 },
    } do
      support.fails(words, envs.make, "spectrum", options)
    end
  end)

  it("refuses an action or a state out of range", function()
    local env = started {}
    for _, action in ipairs { 0, 3, 1.5 } do
      support.fails("actions", env.step, env, { 1, 1, action })
    end
    support.fails("users must be from 3 to 3", env.set_state, env, { users = 4 })
    support.fails("actions must be from 0", env.set_state, env, { actions = 3 })
    support.fails("at least 0", env.set_state, env, { delivered = -1 })
  end)
end)

describe("the spectrum charts", function()
  it("average the curve over just the episodes asked for", function()
    local env = envs.make("spectrum", { copies = 4, slots = 5, channels = 2 })
    local throughput = rl.summarize(rl.evaluate(env, env:baseline("aloha"), { episodes = 7 })).throughput
    support.near(throughput, tensor.new(spectrum.throughput_by_slot(env, env:baseline("aloha"), 7), "float64"):mean())
  end)

  it("show who was silent, who sent and who collided", function()
    local case = { actions = { { 2, 2, 3 }, { 1, 2, 1 } } }
    local env = envs.make("spectrum", { slots = 2, channels = 2 })
    local options = spectrum.episode_chart(env, reference.player(case, env.spaces)).options
    assert.same({ { 4, 1 }, { 4, 2 }, { 3, 1 } }, tensor.new(options.values):totable())
    assert.same({ "sent on channel 2", "collided on channel 1" }, { options.categories[3], options.categories[4] })
  end)
end)
