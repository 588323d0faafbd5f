local loadbalance = require "sojourn.envs.loadbalance"
local native = require "sojourn.envs.loadbalance.native"
local schedules = require "sojourn.envs.loadbalance.schedules"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, nn, random, rl, tensor = sojourn.envs, sojourn.nn, sojourn.random, sojourn.rl, sojourn.tensor

describe("scoring load balancing", function()
  it("selects the quantiles that sorting gives, ties and all", function()
    local rng = random.new(1)
    for _, count in ipairs { 1, 2, 7, 100, 1000 } do
      for _, values in ipairs { rng:uniform({ count }, "float64"), rng:integer(1, 3, { count }) } do
        local sorted, percents = values:sort(), { 0, 7, 50, 50, 99, 100 }
        local expected = tables.map(
          percents,
          function(percent) return sorted[math.max(1, -(-percent * count // 100))] end
        )
        assert.same(expected, native.quantiles(values, tensor.new(percents, "float64") / 100):totable())
      end
    end
    support.fails("must rise", native.quantiles, { 1, 2 }, { 0.5, 0.1 })
    support.fails("no values", native.quantiles, {}, { 0.5 })
  end)

  for _, horizon in ipairs { false, 4000 } do
    it("gives a policy the figures of its episodes, " .. (horizon and "with" or "without") .. " a horizon", function()
      local env =
        envs.make("loadbalance", { purpose = "test", copies = 3, episode_jobs = 100, horizon = horizon or nil })
      local scores = sojourn.run.Scoreboard { name = "time_in_system", direction = "lower" }
      local findings = loadbalance.score(scores, { env = env, policy = env:baseline("sed"), episodes = 7 })
      local expected = rl.summarize(rl.evaluate(env, env:baseline("sed"), { episodes = 7 })).time_in_system
      assert.near(expected, scores:find("learned", "time_in_system").value, 1e-9)
      assert.near(expected, scores:find("sed", "time_in_system").value, 1e-9)

      local times = {}
      for number = 1, 7 do
        times[number] = schedules.times(schedules.play(env, schedules.input(env, number), "sed"))
      end
      local sorted = tensor.cat(times):sort()
      for name, share in pairs { median = 0.5, p95 = 0.95, p99 = 0.99 } do
        assert.near(sorted[math.ceil(share * #sorted)], scores:find("learned", "time_in_system_" .. name).value, 1e-9)
      end
      assert.equal(#sorted, findings.routing.counts:sum():item())
    end)
  end
end)

describe("rollouts in C", function()
  local function streams(count)
    return tables.map(tensor.range(1, count):totable(), function(copy) return random.new(3, copy) end)
  end

  it("record what rl.collect_episodes does for the same actions", function()
    local env = envs.make("loadbalance", { copies = 3, episode_jobs = 40, horizon = 1500, observation = "per_server" })
    local network = nn.Sequential { nn.MLP { inputs = 5, hidden = { 4 }, outputs = 1, rng = 1 }, nn.Flatten() }
    local fast, step =
      loadbalance.collect_episodes(env, rl.Policy { network = network, rng = 1 }, { 4, 4, 9 }, streams(3)), 0
    local function replay()
      step = step + 1
      return fast.actions[step]:maximum(1)
    end
    local plain = rl.collect_episodes(env, rl.Rule { spaces = env.spaces, act = replay }, { 4, 4, 9 })
    assert.is_false(plain.active:all():item())
    assert.same(plain.episodes, fast.episodes)
    for _, name in ipairs { "rewards", "durations", "active" } do
      assert.is_true(plain[name]:equal(fast[name]), name)
    end
    assert.is_true((plain.observations * plain.active:unsqueeze(3):unsqueeze(4)):equal(fast.observations))
  end)

  it("draw from the softmax, and refuse logits that are unfit", function()
    local env, chances = envs.make("loadbalance", { copies = 8, service_rates = { 1, 2, 3 } }), { 0.1, 0.6, 0.3 }
    local layer, inputs = nn.Linear { inputs = 4, outputs = 3, gain = 0, rng = 1 }, { 1, 1, 1, 1, 1, 1, 1, 1 }
    local policy = rl.Policy { network = layer, rng = 1 }
    layer.bias:detach():copy_(tensor.new(chances):log())
    support.near(
      chances,
      tensor.one_hot(loadbalance.collect_episodes(env, policy, inputs, streams(8)).actions:flatten(), 3):mean(1),
      0.012
    )
    layer.bias:detach():fill_(0 / 0)
    support.fails("logits are not finite", loadbalance.collect_episodes, env, policy, inputs, streams(8))
    policy = rl.Policy { network = nn.Linear { inputs = 4, outputs = 2, rng = 1 }, rng = 1 }
    support.fails("the logits must have shape [8, 3]", loadbalance.collect_episodes, env, policy, inputs, streams(8))
  end)
end)
