--- Examples of the shipped systems.
return {
  {
    owner = "gridworld",
    'print(require("sojourn.envs.gridworld").subspace_score(sojourn.tensor.eye(2), sojourn.tensor.eye(2)))',
  },
  {
    owner = "gridworld.Map",
    setup = 'local map = require("sojourn.envs.gridworld").Map "two_rooms"',
    [[
print(map:state(2, 2))
print(map:region(1))
print(map:is_connected())
print(map:walk_matrix():sum(2))
print(map:grid(function(state) return state end, 0)[2])]],
  },
  {
    owner = "queueing queueing.Runs queueing.Exact",
    setup = [[
local queueing = require "sojourn.envs.queueing"
local network = queueing.Network { preset = "crisscross_IL" }]],
    [[
print(table.concat(queueing.rule_names(network), " "))
print(queueing.batch_means(network, queueing.rule(network, "lbfs"), { arrivals = 1e4 }))
print(queueing.regenerative(network, queueing.rule(network, "lbfs"), { cycles = 1000 }))
print(queueing.around_proportional(network, sojourn.nn.Linear { inputs = 3, outputs = 3, rng = 1 }))
print(queueing.Runs(network, sojourn.random.new(1), 2):roll_out(queueing.rule(network, "lbfs"), { length = 5 }))
print(queueing.Exact(network, { cap = 4 }):states())
print(queueing.estimate(network, queueing.Exact(network, { cap = 4 }):optimal_rule(), { runs = 4, steps = 1000 }))]],
  },
  {
    owner = "spectrum",
    setup = 'local env = sojourn.envs.make("spectrum", { slots = 5 })',
    [[
print(require("sojourn.envs.spectrum").throughput_by_slot(env, env:baseline "aloha", 10))]],
  },
  {
    owner = "gridworld gridworld.Map",
    setup = [[
local gridworld = require "sojourn.envs.gridworld"
local map = gridworld.Map "two_rooms"]],
    [[
print(map:successor_matrix(0.9)[1])
print((map:eigenvectors()))
print(gridworld.signs(sojourn.tensor.new { { 1, -3 }, { 2, 1 } }))
print(gridworld.potentials(select(2, map:eigenvectors()), 2))
print(map:draw(map:eigenoption(sojourn.tensor.range(1, map.states)).policy))
print(map:draw(map:greedy_option(sojourn.tensor.range(1, map.states)).policy))
print(map:diffusion_times(map:eigenoptions(2))[3].moves)
print(map:picture { values = sojourn.tensor.range(1, map.states) })]],
  },
  {
    owner = "gridworld.Map",
    [[
print((require("sojourn.envs.gridworld").Map("two_rooms"):eigenvectors()))]],
  },
  {
    owner = "gridworld.World",
    setup = [[
local world = sojourn.envs.make("gridworld", { map = "two_rooms" }).model.world
local goal, rng = world.goals[1], sojourn.random.new(1)]],
    [[
print(world:goal_index(1))
print(world:start(goal, rng))
print(world:step(1, 2, rng))
print(world:images(goal)[1])
print(world:observations(goal)[1])
print(world:observation(1, goal))
print((world:expected_length(goal, "shortest_path", 100)))]],
  },
  {
    owner = "loadbalance",
    setup = [[
local loadbalance, env = require "sojourn.envs.loadbalance", sojourn.envs.make("loadbalance", { episode_jobs = 20 })
local network = sojourn.rl.network { observation = env.spaces.observation, outputs = env.spaces.actions, rng = 1 }
local policy = sojourn.rl.Policy { network = network, rng = 1 }]],
    [[
print(loadbalance.collect_episodes(env, policy, { 1 }, { sojourn.random.new(1) }).rewards:sum())]],
  },
  {
    owner = "loadbalance",
    [[
require("sojourn.envs.loadbalance").check_policy_names { "learned", "least_work" }]],
  },
  {
    owner = "migration",
    setup = [[
local migration, env = require "sojourn.envs.migration", sojourn.envs.make("migration", { slots = 10 })]],
    [[
migration.write_episode("episode.csv", env, env:baseline "optimal", 1)
print(migration.latency_chart(sojourn.run.baselines("migration", { slots = 5, eval = { episodes = 2 } }):results()))]],
  },
  {
    owner = "queueing.Network queueing.Runs",
    setup = [[
local queueing = require "sojourn.envs.queueing"
local network = queueing.Network { preset = "crisscross_IL" }
local states, lbfs = sojourn.tensor.new { { 2, 0, 1 } }, queueing.rule(network, "lbfs")]],
    [[
print(network:costs(states))
print(network:mask(states))
print(network:probabilities(lbfs, states))
print(network:move_chance(network:probabilities(lbfs, states)))
print(network:station_sums(states))
print(network:drifts(function(jobs) return jobs:sum(2) end, states))
print(network:is_overloaded())
queueing.Runs(network, sojourn.random.new(1), 4):keep(2, 3)
print(queueing.Runs(network, sojourn.random.new(1), 2):sample_states(lbfs, 3, 100))]],
  },
  {
    owner = "queueing queueing.Exact",
    setup = [[
local queueing = require "sojourn.envs.queueing"
local network = queueing.Network { preset = "crisscross_IL" }
local exact, lbfs = queueing.Exact(network, { cap = 8 }), queueing.rule(network, "lbfs")]],
    [[
print(queueing.actor(network, { 16 }, 1))
print(queueing.critic(network, { 16 }, 1))
print(queueing.shallow(network, queueing.actor(network, { 16 }, 1)).first)
print(queueing.choose_cap(network))
print(exact:probabilities(lbfs))
print(exact:binding(lbfs))
print(exact:optimal_picks(sojourn.tensor.new { { 2, 0, 1 } }))
print(queueing.settled_steps(network))
print(sojourn.stats.student(queueing.settled_estimate(network, lbfs, { runs = 8 }).figures.cost))
print(queueing.summary(network))
print(queueing.simulation_of(sojourn.envs.make("queueing", { max_steps = 1000 }), 8).steps)
print(queueing.policy_charts(network, lbfs, exact))
queueing.write_policy("policy.csv", lbfs, exact)]],
  },
  {
    owner = "queueing",
    setup = [[
local queueing, scores = require "sojourn.envs.queueing", sojourn.run.Scoreboard { name = "cost", direction = "lower" }
local env = sojourn.envs.make("queueing", { preset = "crisscross_IL", max_steps = 1000, purpose = "test" })]],
    [[
queueing.score(scores, { network = env.model.network, env = env, runs = 8 })
print(queueing.progress_chart(sojourn.run.create { name = "mine" }, scores))]],
  },
  {
    owner = "spectrum",
    setup = [[
local results = sojourn.run.baselines("spectrum", { slots = 10, eval = { episodes = 8 } }):results()]],
    [[
print(require("sojourn.envs.spectrum").fairness_chart(results, 0.8))]],
  },
}
