--- The task `variance` of `loadbalance`: how noisy a policy's gradient is under each advantage baseline.
local Workers = require "sojourn.agents.loadbalance.workers"
local sojourn = require "sojourn"
local rl, tensor = sojourn.rl, sojourn.tensor

local KINDS = { "none", "state", "multi", "meta", "rollout" }

---@class loadbalance.Variance
---@field variance number The trace of the covariance of one episode's gradient.
---@field squared_advantage number The mean.
---@field rollouts integer

--- Fits a baseline to the policy, and then measures on other rollouts. Returns are undiscounted, and there
--- is no entropy bonus and no normalisation.
---@param experiment run.Experiment
---@param kind string of the baseline
---@param options table the task's
---@return loadbalance.Variance
local function measure(experiment, kind, options)
  local round, copies = 0, 2 * options.rollouts_per_input
  local env = experiment:make_env { reward = "time", copies = copies }
  local workers = Workers.new { env = env, policy = experiment.policy, rng = experiment.rng:split("variance", kind) }
  local baseline = experiment:make_baseline(kind, env, copies, options.rollouts_per_input)
  local function play(inputs)
    round = round + 1
    local batch = workers:play(inputs, round)
    return batch, rl.discounted_sums(batch.rewards / experiment.options.reward_scale, 1)
  end
  local batches = math.ceil(options.fitting_rollouts / copies)
  baseline:fit { play = play, batches = batches, updates = options.fitting_updates }

  local sum, squares = tensor.zeros(workers.policy:parameter_count(), "float64"), 0
  local count, squared_advantage = 0, 0
  while count < options.rollouts do
    local batch, returns = play(baseline:next_inputs())
    local advantages = baseline:advantages(batch, returns)
    local gradients = workers:gradients(batch, advantages, experiment.loss, 0):to("float64")
    sum:add_(gradients:sum(1))
    squares, count = squares + gradients:square():sum():item(), count + copies
    squared_advantage = squared_advantage + (advantages:square():sum(1) / batch.active:sum(1)):sum():item()
  end
  return {
    variance = (squares - sum:square():sum():item() / count) / (count - 1),
    squared_advantage = squared_advantage / count,
    rollouts = count,
  }
end

local COLUMNS = { "advantage_baseline", "variance", "reduction", "squared_advantage", "rollouts" }

--- Writes `variance.csv` and its plot, and prints the table. A reduction is the variance of `state` over one's own.
---@param run run.Run
---@param measured table<string, loadbalance.Variance>
local function write(run, measured)
  local rows, bars = {}, {}
  print(("%-18s %10s %10s %18s"):format(table.unpack(COLUMNS)))
  for index, kind in ipairs(KINDS) do
    local own, reduction = measured[kind], measured.state.variance / measured[kind].variance
    if own.variance == measured.state.variance then reduction = 1 end -- both are 0 where there is no choice
    rows[index] = { kind, own.variance, reduction, own.squared_advantage, own.rollouts }
    bars[index] = { name = kind, value = reduction }
    print(("%-18s %10.4g %10.3g %18.4g"):format(table.unpack(rows[index])))
  end
  sojourn.csv.write(run:file("variance.csv"), rows, { columns = COLUMNS })
  local label = "variance under state ÷ variance under this baseline (higher is better)"
  run:plot("variance", sojourn.plot.bars { title = "Reduction in gradient variance", x_label = label, bars = bars })
end

return {
  description = "the variance of the policy's gradient under each advantage baseline",
  options = {
    { "rollouts", 512, "Count", "For each kind of baseline, how many episodes have their gradients compared." },
    { "rollouts_per_input", 8, "Count", "How many episodes play the same jobs, under rollout and meta." },
    { "fitting_rollouts", 256, "Count", "How many other episodes the critics of state and multi are fitted on." },
    {
      "fitting_updates",
      2000,
      "Count",
      "How many updates each critic gets. That of meta gets a fifth as many, each on new episodes.",
    },
  },
  run = function(experiment, options)
    local measured = {}
    local bar <close> = sojourn.run.Progress(#KINDS)
    for index, kind in ipairs(KINDS) do
      measured[kind] = measure(experiment, kind, options)
      if not experiment.run.quiet then bar:update(index, kind) end
    end
    bar:close()
    write(experiment.run, measured)
  end,
}
