--- The task `curve` of `queueing`: the cost of each saved policy, on fresh random numbers.
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"

--- Each gives an interval, or nil for a policy that is unstable.
---@type table<string, fun(network: queueing.Network, policy: rl.Policy, simulation: table, options: table): table?>
local INTERVALS = {
  runs = function(network, policy, simulation)
    local costs = queueing.estimate(network, policy, simulation)
    return costs and sojourn.stats.student(costs)
  end,
  batch_means = function(network, policy, simulation, options)
    return queueing.batch_means(
      network,
      policy,
      { rng = simulation.rng, skip = simulation.skip, arrivals = options.arrivals }
    )
  end,
  regenerative = function(network, policy, simulation, options)
    if not queueing.estimate(network, policy, simulation) then return nil end
    return queueing.regenerative(
      network,
      policy,
      { rng = simulation.rng, skip = simulation.skip, cycles = options.cycles }
    ) or error("the network is too seldom empty for interval=regenerative; use batch_means or runs", 0)
  end,
}

---@param experiment run.Experiment
---@param options table
local function draw_curve(experiment, options)
  local network, env = experiment:scoring_settings().network, experiment:make_env { purpose = "test", copies = 1 }
  local source = sojourn.run.open(experiment.run.config.weights:match("^(.*)/checkpoints/"))
  local rows, series = {}, { name = "learned", x = {}, y = {}, low = {}, high = {} }
  local saved = source:checkpoints()
  local bar <close> = sojourn.run.Progress(#saved)
  for index, iteration in ipairs(saved) do
    if math.type(iteration) then
      local policy = source:policy(iteration)
      local simulation = queueing.simulation_of(env, experiment.options["eval.episodes"], experiment.options.skip)
      policy.greedy = experiment.options["eval.greedy"] == true
      local found = INTERVALS[options.interval](network, policy, simulation, options) or {}
      local at, gap = #rows + 1, 0 / 0
      rows[at] = {
        iteration = iteration,
        cost = found.value,
        half_width = found.high and found.high - found.value,
        status = found.value and "estimated" or "unstable",
      }
      series.x[at], series.y[at] = iteration, found.value or gap
      series.low[at], series.high[at] = found.low or gap, found.high or gap
    end
    if not experiment.run.quiet then bar:update(index) end
  end
  bar:close()
  local layout = { columns = { "iteration", "cost", "half_width", "status" } }
  sojourn.csv.write(experiment.run:file("curve.csv"), rows, layout)
  if not experiment.run.quiet then io.write(sojourn.csv.encode(rows, layout)) end
  local title = "Cost of the saved policies"
  experiment.run:plot(
    "curve",
    sojourn.plot.lines { title = title, x_label = "iteration", y_label = "cost", series = { series } }
  )
end

return {
  description = "the cost of each saved policy, with its interval",
  options = {
    {
      "interval",
      "runs",
      { "runs", "regenerative", "batch_means" },
      "How the interval is found. With runs it comes from independent runs, with control variates.",
    },
    { "cycles", 1000000, "Count", "How many cycles are simulated, for interval=regenerative." },
    { "arrivals", 5000000, "Count", "How many arrivals are simulated, for interval=batch_means." },
  },
  run = draw_curve,
}
