local rules = require "sojourn.envs.loadbalance.rules"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv, envs, rl, tensor = sojourn.csv, sojourn.envs, sojourn.rl, sojourn.tensor

local function reference(name) return (csv.read(support.fixture("loadbalance/" .. name .. ".csv"))) end

local function case_env(case, changes)
  local rates = {}
  for rate in case.rates:gmatch("%S+") do
    rates[#rates + 1] = tonumber(rate)
  end
  local trace = support.fixture("loadbalance/" .. case.case .. ".csv")
  local options = { trace = trace, trace_part = "whole", integer_time = true, service_rates = rates, ties = case.ties }
  return envs.make("loadbalance", tables.merge(options, { size_norm = 1000, time_scale = 500 }, changes)), rates
end

local function each_server(rates, row, view)
  return tables.map(rates, function(_, server) return row[view .. "_" .. server] end)
end

local function observations_of(row, rates)
  local mean_rate, backlog = sojourn.stats.mean(rates), each_server(rates, row, "backlog")
  local logs = tables.map(backlog, function(time) return math.log(1 + time / 500) end)
  local size = math.log(row.size / (mean_rate * 500))
  local queued = tables.map(each_server(rates, row, "queued"), function(sum) return math.min(sum / 5000, 20) end)
  return {
    queued = tables.join(queued, { math.min(row.size / 1000, 10) }),
    park = tables.join(each_server(rates, row, "mixed"), { row.size }),
    backlog = tables.join(logs, { size }),
    per_server = tables.map(rates, function(rate, server)
      local completion = math.log((backlog[server] + row.size / rate) / 500)
      return { logs[server], completion, math.log(rate / mean_rate), size, sojourn.stats.mean(logs) }
    end),
  }
end

-- Three jobs on servers of rates 1 and 2.
local function small_env(changes)
  local trace = support.file("jobs.csv", "arrival,size\n0,10\n2,8\n6,4\n")
  local env =
    envs.make("loadbalance", tables.merge({ trace = trace, trace_part = "whole", service_rates = { 1, 2 } }, changes))
  env:reset()
  return env
end

local function steps_of(env, actions)
  return tables.map(actions, function(action)
    local _, reward, terminated, truncated, info = env:step { action }
    return { reward[1], info.duration[1], terminated[1] and "terminated" or truncated[1] and "truncated" or nil }
  end)
end

describe("the load balancing simulator", function()
  for _, case in ipairs(reference("cases")) do
    local rows = reference(case.case)

    it("matches the original's rewards, views and times in " .. case.case, function()
      local env, rates = case_env(case)
      local info, reward, terminated, _
      env:reset()
      for step, row in ipairs(rows) do
        for view, values in pairs(rules.views(env)) do
          assert.same(each_server(rates, row, view), values[1]:totable(), view .. " at step " .. step)
        end
        _, reward, terminated, _, info = env:step { row.action }
        assert.same({ row.reward, step == case.jobs }, { reward[1], terminated[1] })
      end
      assert.equal(case.total_reward, info.episodes[1].total_reward)
      assert.equal(-case.total_reward / case.jobs, info.episodes[1].metrics.time_in_system)
      assert.is_false(info.final_observation:any():item())
      local schedule = schedules.play(env, schedules.whole_part(env), tables.pluck(rows, "action"))
      assert.same(tables.pluck(rows, "start"), schedule.start:totable())
      assert.same(tables.pluck(rows, "finish"), schedule.finish:totable())
    end)

    it("gives each observation, and the reward by job, in " .. case.case, function()
      for _, kind in ipairs { "queued", "park", "backlog", "per_server" } do
        local env, rates = case_env(case, { observation = kind, reward = "job" })
        local observation = env:reset()
        for _, row in ipairs(rows) do
          support.near(observations_of(row, rates)[kind], observation[1], 1e-6, kind)
          local reward
          observation, reward = env:step { row.action }
          assert.equal(row.arrival - row.finish, reward[1])
        end
      end
    end)

    it("matches the original's totals under each rule in " .. case.case, function()
      local env = case_env(case)
      local totals = tables.filter(reference("heuristic_totals"), function(row) return row.case == case.case end)
      assert.is_true(#totals > 0)
      for _, row in ipairs(totals) do
        local stepped = rl.evaluate(env, env:baseline(row.policy), { episodes = 1 })[1].total_reward
        local at_once = -schedules.times(schedules.play(env, schedules.whole_part(env), row.policy)):sum():item()
        assert.same({ row.total_reward, row.total_reward }, { stepped, at_once }, row.policy)
      end
    end)
  end

  it("divides by the rate, and does not multiply by its inverse", function()
    local trace = support.file("jobs.csv", "arrival,size\n0,110\n")
    assert.equal(
      -199,
      steps_of(small_env { trace = trace, service_rates = { 0.55 }, integer_time = true }, { 1 })[1][1]
    )
  end)

  it("stops at the horizon, and charges nothing after it", function()
    assert.same({ { -2, 2 }, { -8, 4 }, { -18, 12, "terminated" } }, steps_of(small_env(), { 1, 1, 2 }))
    assert.same({ { -2, 2 }, { -8, 4 }, { -8, 3, "truncated" } }, steps_of(small_env { horizon = 9 }, { 1, 1, 2 }))
    assert.same({ { -2, 2 }, { -8, 4, "truncated" } }, steps_of(small_env { horizon = 6 }, { 1, 1 }))
    assert.same({ -18, 44, "terminated" }, steps_of(small_env { horizon = 50 }, { 1, 1, 2 })[3])
    local by_job = steps_of(small_env { horizon = 9, reward = "job" }, { 1, 1, 2 })
    assert.same({ -9, -7, -2 }, tables.pluck(by_job, 1))
    support.fails(
      "horizon is 0.001, but the first job",
      function() envs.make("loadbalance", { horizon = 1e-3, integer_time = false }):reset() end
    )
  end)

  it("replays an input under any policy, and draws the same jobs outside an episode", function()
    local env = envs.make("loadbalance", { copies = 3, episode_jobs = 50, size_cap = 400 })
    env:reset { inputs = { 7, 7, 8 } }
    env:step { 1, 2, 3 }
    local state, input = env:get_state(), schedules.input(env, 7)
    assert.is_true(state.size[1]:equal(state.size[2]) and state.arrival[1]:equal(state.arrival[2]))
    assert.is_false(state.size[1]:equal(state.size[3]))
    assert.is_true(input.size:equal(state.size[1]) and input.arrival:equal(state.arrival[1]))
    assert.equal(400, state.size:max():item())
  end)

  it("agrees with the original's means on drawn inputs", function()
    local episodes = 60
    for _, row in ipairs(tables.filter(reference("heuristic_means"), function(row) return row.preset ~= "park" end)) do
      local env, sum = envs.make("loadbalance", { preset = row.preset }), 0
      for number = 1, episodes do
        sum = sum + schedules.times(schedules.play(env, schedules.input(env, number), row.policy)):mean():item()
      end
      assert.near(row.mean, sum / episodes, 4 * math.sqrt(row.se ^ 2 + row.sd ^ 2 / episodes), row.policy)
    end
  end)

  it("draws Pareto sizes, and gaps with the rounded exponential's mean", function()
    local input = schedules.input(envs.make("loadbalance", { episode_jobs = 200000 }), 1)
    assert.near(1 / (math.exp(1 / 55) - 1), input.arrival[200000] / 200000, 0.4)
    assert.near(4 ^ -1.5, input.size:ge(400):sum():item() / 200000, 0.003)
    assert.equal(100, input.size:min():item())
  end)

  it("agrees with Pollaczek and Khinchine, in whole and in real time", function()
    local real = 550 / 6 + (1000 ^ 3 - 100 ^ 3) / (3 * 900) / 36 / 200 / (2 * (1 - 550 / 6 / 200))
    for integer_time, expected in pairs { [true] = 138.602, [false] = real } do
      local options = { service_rates = { 6 }, mean_gap = 200, episode_jobs = 1000000, integer_time = integer_time }
      local env = envs.make("loadbalance", tables.merge(options, { preset = "example2" }))
      assert.near(expected, schedules.times(schedules.play(env, schedules.input(env, 1), "random")):mean():item(), 0.6)
    end
  end)

  it("draws the random rules' actions with the chances that they state", function()
    local env = envs.make("loadbalance", { copies = 4000, episode_jobs = 5, service_rates = { 1, 2, 5 }, mean_gap = 1 })
    env:reset { inputs = tensor.ones(4000) }
    local observation, _, _, _, info = env:step(tensor.ones(4000))
    local chances =
      { random = { 1 / 3, 1 / 3, 1 / 3 }, random_weighted = { 1 / 8, 2 / 8, 5 / 8 }, power_of_two = { 0, 0.5, 0.5 } }
    for name, expected in pairs(chances) do
      local rule = env:baseline(name)
      support.near(expected, rule:probabilities(observation, info)[1], 1e-6, name)
      support.near(expected, tensor.one_hot(rule:act(observation, info), 3):mean(1), 0.025, name)
    end
  end)

  it("has the presets' time scales", function()
    for preset, scale in pairs { park = 500, example2 = 200, example10 = 1000 } do
      assert.equal(scale, envs.make("loadbalance", { preset = preset }).options.time_scale)
    end
  end)

  it("refuses options that make no problem", function()
    for words, options in pairs {
      ["at least one server"] = { service_rates = {} },
      ["service_rates must be"] = { service_rates = { 1, 0 } },
      ["min_size must be below max_size"] = { preset = "example2", min_size = 1000 },
      ["pareto_scale must be at least 1"] = { pareto_scale = 0.5 },
      ["must sum to less than 1"] = { test_share = 0.9 },
      ["sizes overflow"] = { pareto_shape = 1e-4 },
    } do
      support.fails(words, function() envs.make("loadbalance", options):reset() end)
    end
    local env = envs.make("loadbalance")
    support.fails("call reset() first", rules.views, env)
    support.fails("expected a loadbalance env", rules.views, envs.make("cartpole"))
    local shrinking = tables.merge(schedules.input(env, 1), { size = tensor.full(1000, -math.huge) })
    support.fails("must not be negative", schedules.play, env, shrinking, "random")
    support.fails("actions", schedules.play, env, schedules.input(env, 1), tensor.full(1000, 11))
  end)

  it("refuses a state whose links lead astray, and keeps the one that it had", function()
    local env = envs.make("loadbalance", { episode_jobs = 20, mean_gap = 1 })
    env:reset()
    steps_of(env, { 1, 1, 1 })
    for _, state in ipairs { { offered = 20 }, { offered = -1 }, { first = 99 }, { successor = 50 }, { count = 9 } } do
      assert.has_error(function() env:set_state(state) end)
    end
    support.fails("finite size above 0", env.set_state, env, { size = 0 })
    assert.equal(3, rules.views(env).count:get(1, 1))
    assert.truthy(env:render():find("job 4 of 20.*###"))
  end)
end)
