local gridworld = require "sojourn.envs.gridworld"
local loadbalance = require "sojourn.envs.loadbalance"
local migration = require "sojourn.envs.migration"
local pick = require("tests.robustness.spoil").pick
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local spectrum = require "sojourn.envs.spectrum"
local tables = require "sojourn.core.tables"
local envs, rl, tensor = sojourn.envs, sojourn.rl, sojourn.tensor

local SMALL = {
  loadbalance = { episode_jobs = 8, service_rates = { 1, 2 } },
  migration = { cols = 3, rows = 2, slots = 4 },
  queueing = { preset = "crisscross_IL", cap = 4, max_steps = 100, baselines = { "lbfs", "uniform" } },
  service = { max_time = 20, max_jobs = 30 },
  spectrum = { users = 2, channels = 2, slots = 4 },
  gridworld = { map = "two_rooms" },
}

-- Now, or their definitions would be overheard, and then replaced by wrong ones.
tables.map(envs.list(), envs.find)

local function make(name, changes) return envs.make(name, tables.merge(SMALL[name], { copies = 2 }, changes)) end

local function policy_for(env)
  local network =
    rl.network { observation = env.spaces.observation, outputs = env.spaces.actions, hidden = { 4 }, rng = 1 }
  return rl.Policy { network = network, spaces = env.spaces, rng = 1 }
end

local VARIANTS = {
  loadbalance = {
    { observation = "per_server", reward = "job", horizon = 300 },
    { observation = "backlog", integer_time = false },
    { preset = "example2" },
  },
  migration = { { observation = "full", background_load = 3 }, { wireless_rates = { 5 }, task_bits = { 1, 2 } } },
  queueing = { { preset = "reentrant_2", baselines = { "cmu" } }, {} },
  service = { { idling = false }, { preemptive = true, day_parts = 2 }, { preset = "sixclass_2", times = "hyper" } },
  spectrum = { { mode = "ack", reward = "competitive" }, { min_users = 1, max_users = 3, reward = "fair" } },
}

local function visit_env(name)
  local env = make(name, pick(VARIANTS[name] or { {} }))
  env:reset { inputs = { 1, 2 } }
  for _, baseline in ipairs(env:baselines()) do
    env:step((env:baseline(baseline.name, baseline.candidates[1]):act(env:observe())))
  end
  env:set_state(env:get_state())
  env:label(env:observe(), (env:baseline("random"):act(env:observe())))
  env:names()
  return env:render(2)
end

--- Its methods are fields of its options, so that they get spoiled too.
local function visit_scripted()
  local methods = {
    setup = function(self) self:note_unused({ "preset" }, "at all") end,
    spaces = function() return { observation = 2, actions = { 2, 2 }, agents = 2, max_steps = 3 } end,
    observe = function(self) return { { 1, self:stream("noise"):uniform() }, tensor.ones(2) } end,
    mask = function() return tensor.ones({ 2, 4 }, "bool") end,
    active = function() return { true, true } end,
    step = function() return { 1, 2 }, false, 0.5 end,
    metrics = function() return { waiting = 1 } end,
  }
  local Pliant = envs.define { name = "pliant", options = { { "methods", nil, "table" } }, presets = { plain = {} } }
  for name in pairs(methods) do
    Pliant[name] = function(self) return self.options.methods[name](self) end
  end
  envs.make(Pliant, { methods = methods }):remake({ copies = 2 }):reset()
  envs.check("time_limit", {})
end

local function visit_queueing(run)
  local env = make "queueing"
  local network, rng = queueing.Network { preset = "crisscross_IL", cost = "quadratic" }, sojourn.random.new(1)
  local states, rule = tensor.new { { 1, 0, 2 }, { 0, 3, 1 } }, queueing.rule(network, "priority", { 3, 2, 1 })
  local exact, runs = queueing.Exact(network, { cap = 4 }), queueing.Runs(network, rng, 2, 1)
  local actor = rl.Policy { network = queueing.actor(network, { 4 }, rng, states), spaces = network.spaces, rng = 1 }
  queueing.shallow(network, queueing.around_proportional(network, actor.network))
  network:drifts(queueing.critic(network, { 4 }, rng, states), states)
  network:drifts(function(rows) return rows:sum(2) end, states)
  network:station_sums(network:move_chance(network:probabilities(actor, states)):unsqueeze(2):expand(2, 3))
  runs:sample_states(rule, 4, 2)
  for _, policy in ipairs { rule, actor, exact:optimal_rule() } do
    exact:cost(policy)
    runs:roll_out(policy, { length = 5, skip = 2 })
    runs:roll_out(policy, { length = 5, by_moves = true })
    queueing.estimate(network, policy, { runs = 2, steps = 200 })
  end
  queueing.batch_means(network, rule, { arrivals = 200 })
  queueing.regenerative(network, rule, { cycles = 20 })
  queueing.summary(network)
  queueing.settled_steps(network)
  queueing.rule_names(network, { "1" })
  queueing.simulation_of(env, 2, 1)
  local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower", exact = "exact_cost" }
  queueing.score(scores, { network = network, env = env, runs = 2, exact = exact, policy = actor })
  queueing.write_policy(run:file "policy.csv", rule, exact)
  queueing.policy_charts(network, rule, exact)
  queueing.progress_chart(run, scores)
end

local function visit_other_systems(run)
  local servers, edge, radios = make "loadbalance", make("migration", { copies = 1 }), make "spectrum"
  local scores, policy = sojourn.run.Scoreboard { name = "time_in_system", direction = "lower" }, policy_for(servers)
  loadbalance.collect_episodes(servers, policy, { 1, 2 }, { sojourn.random.new(1), sojourn.random.new(2) })
  local findings = loadbalance.score(scores, { env = servers, policy = policy, episodes = 2 })
  loadbalance.check_policy_names { "learned" }
  loadbalance.distribution_chart(findings)
  loadbalance.routing_chart(findings)

  scores = sojourn.run.Scoreboard { name = "latency", direction = "lower" }
  scores:play(edge, policy_for(edge), { episodes = 2, validation_episodes = 2 })
  migration.latency_chart(scores:results())
  migration.hosts(edge, policy_for(edge), 1)
  migration.write_episode(run:file "episode.csv", edge, policy_for(edge), 1)
  migration.episode_chart(edge, policy_for(edge))
  migration.load_chart(edge)

  spectrum.throughput_by_slot(radios, policy_for(radios), 2)
  spectrum.throughput_chart(radios, policy_for(radios), 2)
  spectrum.episode_chart(radios, policy_for(radios))
end

local function visit_shares()
  local native = require "sojourn.envs.sharing.native"
  local shares, env = native.open(2), envs.make("bandit", { copies = 2 })
  env:reset()
  require("sojourn.envs.native").divide_above(60e-6)
  env.batch:mark()
  env.batch:rewind()
  shares:send(1, { tensor.ones(2), sojourn.random.new(1) })
  shares:run("forget")
  native.commit((select(2, shares:receive(1, {}, {}))))
  native.fingerprint { {}, tensor.ones(2), native.address(env) }
  require("sojourn.envs.scripted.native").stand_in({}, native.address(env))
  local _ <close> = env:share_out(20)
  return env:cores()
end

local function visit_maps(run)
  sojourn.csv.shape_options()
  sojourn.csv.shape_of { comment = "#" }
  require("sojourn.core.files").write(run:file "map.txt", "XXXXX\nXS..X\nX.XGX\nXXXXX\n")
  local map, rng = gridworld.Map(run:file "map.txt"), sojourn.random.new(1)
  local options = map:eigenoptions(2)
  local _, vectors = gridworld.eigenvectors(map:successor_matrix(0.9))
  gridworld.signs(vectors)
  gridworld.potentials(vectors, 2, 1)
  gridworld.subspace_score(vectors, vectors)
  map:region(map:state(2, 2))
  map:greedy_option(options[1].potential)
  map:diffusion_times(options)
  map:diffusion_time(options)
  map:draw(options[1].policy)
  map:picture { values = options[1].values, policy = options[1].policy }
  local world = require "sojourn.envs.gridworld.world"(make("gridworld", { map = run:file "map.txt" }).options)
  world:step(world:start(world.goals[world:goal_index(1)], rng), 1, rng)
  world:images(world.goals[1])
  world:expected_length(world.goals[1], "random_walk", 9)
end

return {
  modules = { "envs" },
  attacks = {
    12,
    ["envs.make"] = 400,
    ["envs.Env:set_state"] = 300,
    ["envs.Env:step"] = 150,
    ["Batch.set_state"] = 300,
  },
  visit = function(folder, root)
    local run = sojourn.run.create { name = "tour", out = folder }
    for _, name in
      ipairs(
        tables.join({ "cartpole", "pendulum", root .. "/tests/fixtures/envs/relay.lua" }, tables.sorted_keys(SMALL))
      )
    do
      visit_env(name)
    end
    visit_scripted()
    visit_shares()
    visit_queueing(run)
    visit_other_systems(run)
    visit_maps(run)
  end,
}
