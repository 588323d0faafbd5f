--- The columns of `metrics.csv` that watch the learner of `queueing`.
local queueing = require "sojourn.envs.queueing"

local log = {}

--- Adds the least, the mean and the greatest value.
---@param row table
---@param name string
---@param values Tensor
function log.spread(row, name, values)
  if values:numel() == 0 then return end
  row["min_" .. name], row["mean_" .. name], row["max_" .. name] = values:min(), values:mean(), values:max()
end

--- Adds the share of steps on which every station picks as the optimum does, or as `lbfs` where there is none. The
--- pure share leaves out the steps on which no station has a choice.
---@param row table
---@param batch { states: Tensor, old: Tensor, mask: Tensor, weights: Tensor }
---@param network queueing.Network
---@param exact? queueing.Exact
function log.agreement(row, batch, network, exact)
  local states, weights = batch.states, batch.weights
  local picks, inside
  if exact then
    picks, inside = exact:optimal_picks(states)
    weights = weights * inside
  else
    picks = network:probabilities(queueing.rule(network, "lbfs"), states)
  end
  local mask = batch.mask:to("float32")
  -- The product over the stations of the chance of the reference's pick. It is 0 where the reference idles.
  local idles = (network:station_sums(picks):eq(0) * mask):any(2)
  local matches = (batch.old * picks + (1 - picks)):log():sum(2):exp() * ~idles
  local free = weights * network:station_sums(mask):gt(1):any(2)
  for name, counted in pairs { optimal_share = weights, pure_optimal_share = free } do
    local total = counted:sum():item()
    row[name] = total > 0 and (matches * counted):sum():item() / total or nil
  end
end

return log
