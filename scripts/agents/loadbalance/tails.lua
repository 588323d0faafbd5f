--- Learning under limits on percentiles. A 99th percentile is at most a bound just if at most 1% of the jobs take
--- longer, so each job that does is fined, and the fine is steered until that share is right.
local sojourn = require "sojourn"

local tails = {}

--- The share of the jobs that may be beyond each percentile.
local SHARES = { time_in_system_median = 0.5, time_in_system_p95 = 0.05, time_in_system_p99 = 0.01 }

--- It aims at this part of that share, for the luck of the test, and a miss by this part of it is an ordinary one.
local AIM, USUAL_MISS = 0.85, 0.5

--- Late jobs come in bursts, and a price is deaf to the size of a burst. So it follows a fading mean of their share, in
--- which an iteration has this weight.
local RECENCY = 0.04

---@class loadbalance.Tail
---@field metric string
---@field bound number
---@field price rl.Price
---@field miss? number How far the share of late jobs has lately been above the aim.

--- The limits of a run that are on percentiles, if there are any.
---@param experiment run.Experiment
---@return loadbalance.Tail[]?
function tails.of(experiment)
  local bounds, limited = experiment:headline_metric().at_most or {}, {}
  for metric in pairs(SHARES) do
    local price = sojourn.rl.Price(experiment.options.iterations)
    limited[#limited + 1] = bounds[metric] and { metric = metric, bound = bounds[metric], price = price }
  end
  table.sort(limited, function(first, second) return first.metric < second.metric end)
  return limited[1] and limited
end

--- Takes the fines from the rewards, and then moves them. A fine starts as the bound itself.
---@param limited loadbalance.Tail[]
---@param batch rl.Episodes whose rewards are each job's time in system, with a minus sign
---@param row table of the log, which gets the fines
function tails.charge(limited, batch, row)
  local times, jobs = -batch.rewards, batch.active:sum():item()
  for _, tail in ipairs(limited) do
    local is_late, fine, share = times:gt(tail.bound), tail.bound * tail.price.factor, SHARES[tail.metric]
    batch.rewards, row["price_" .. tail.metric] = batch.rewards - is_late:to("float64") * fine, fine
    local miss = is_late:sum():item() / jobs - AIM * share
    tail.miss = (1 - RECENCY) * (tail.miss or 0) + RECENCY * miss
    tail.price:update(tail.miss, USUAL_MISS * share)
  end
end

return tails
