--- How noisy a policy's gradient is under each advantage baseline.
local sojourn = require "sojourn"
local rl, tensor = sojourn.rl, sojourn.tensor

local variance = {}

variance.KINDS = { "none", "state", "multi", "meta", "rollout" }

---@class agents.Variance
---@field variance number The trace of the covariance of one episode's gradient.
---@field squared_advantage number The mean.
---@field rollouts integer

--- Fits the baseline to the workers' policy, and then measures on other rollouts. Returns are undiscounted, and there
--- is no entropy bonus and no normalisation.
---@param workers agents.GradientWorkers
---@param baseline rl.AdvantageBaseline
---@param options { rollouts: integer, fitting_rollouts: integer, fitting_updates: integer }
---@param reward_scale number
---@return agents.Variance
function variance.measure(workers, baseline, options, reward_scale)
  local round, copies = 0, workers.env.copies
  local function play(inputs)
    round = round + 1
    local batch = workers:play(inputs, round)
    return batch, rl.discounted_sums(batch.rewards / reward_scale, 1)
  end
  local batches = math.ceil(options.fitting_rollouts / copies)
  baseline:fit { play = play, batches = batches, updates = options.fitting_updates }

  local sum, squares = tensor.zeros(workers.policy:parameter_count(), "float64"), 0
  local count, squared_advantage = 0, 0
  while count < options.rollouts do
    local batch, returns = play(baseline:next_inputs())
    for _, report in ipairs(workers:gradients(batch, baseline:advantages(batch, returns), 0)) do
      local gradient = report.gradient:to("float64")
      sum:add_(gradient)
      squares, count = squares + gradient:square():sum():item(), count + 1
      squared_advantage = squared_advantage + report.squared_advantage
    end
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
---@param measured table<string, agents.Variance>
function variance.write(run, measured)
  local rows, bars = {}, {}
  print(("%-18s %10s %10s %18s"):format(table.unpack(COLUMNS)))
  for index, kind in ipairs(variance.KINDS) do
    local own, reduction = measured[kind], measured.state.variance / measured[kind].variance
    rows[index] = { kind, own.variance, reduction, own.squared_advantage, own.rollouts }
    bars[index] = { name = kind, value = reduction }
    print(("%-18s %10.4g %10.3g %18.4g"):format(table.unpack(rows[index])))
  end
  sojourn.csv.write(run:file("variance.csv"), rows, { columns = COLUMNS })
  local label = "variance under state ÷ variance under this baseline (higher is better)"
  run:plot("variance", sojourn.plot.bars { title = "Reduction in gradient variance", x_label = label, bars = bars })
end

return variance
