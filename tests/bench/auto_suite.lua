-- The envs that `auto` is measured on, and the figure for each.
local sojourn = require "sojourn"
local support = require "tests.support"

local suite = {}

--- Where there is a `reference`, the figure is the ratio to it.
suite.SYSTEMS = {
  { words = { "env=loadbalance" }, reference = "least_work" },
  { words = { "env=queueing", "env.preset=crisscross_IH" }, reference = "optimal", metric = "exact_cost" },
  { words = { "env=queueing", "env.preset=sixclass_3" }, reference = "lbfs" },
  { words = { "env=migration" }, reference = "hysteresis" },
  { words = { "env=spectrum" } },
  { words = { "env=cartpole" } },
  { words = { "env=pendulum" } },
}
for _, name in ipairs { "bandit", "memory", "mask", "time_limit", "duration" } do
  table.insert(suite.SYSTEMS, { words = { "env=" .. name }, reference = "optimal" })
end

--- The last four were written after the candidates were chosen, and no setting was tuned on them.
suite.PROBLEMS = {
  { path = "examples/lost_sales.lua", penalty = 4 },
  { path = "examples/lost_sales.lua", penalty = 19 },
  { path = "examples/booking.lua" },
  { path = "examples/slow_servers.lua" },
}
for name in
  ("autoscaling batching maintenance perishables pricing storage polling reservoir sourcing trials"):gmatch "%S+"
do
  table.insert(suite.PROBLEMS, { path = ("tests/bench/problems/%s.lua"):format(name) })
end

function suite.winner(run) return table.concat(run:notes()):match("The winner is ([%w_]+)") end

function suite.figure(run, system)
  local metric = system.metric or run.config.metric.name
  local learned = support.result(run, "learned", metric).value
  return system.reference and learned / support.result(run, system.reference, metric).value or learned
end

--- The percentage by which the learned policy's exact value falls short of the optimum.
function suite.gap(run, solved)
  local policy = run:scored_policy()
  local value = solved:evaluate(policy)
  if not value then -- it leans on a rule
    local env = solved.env:remake { copies = 250, purpose = "test" }
    value =
      sojourn.run.Scoreboard({ name = solved.metric, direction = "higher" }):value(env, policy, { episodes = 1e5 })
  end
  return 100 * (solved.value - value) / math.abs(solved.value)
end

return suite
