--- Training several candidates side by side. Between rounds each is plain data, so any thread may take it up.
local sojourn = require "sojourn"

local race = {}

--- A policy that calls a rule must be better than a network alone by this share of its value.
local LEANING_MARGIN = 0.01

--- The logit of a choice that is never to be taken.
local NEVER = -1e4

--- Added to what an approximation observes, as it may take logarithms and no layer after it could take an infinite one.
local ABOVE_ZERO = 1e-9

--- One learner with its settings.
---@class auto.Candidate
---@field name string
---@field about string
---@field experiment string
---@field settings table What sets it apart.
---@field options table Those, and all that the candidates share.
---@field adapter? table For an `envs.Approximation`: its `observations` and `choices`, and the env's `spaces`.
---@field venue? { env: any, options: table, episodes: integer } Where such a one is validated.
---@field metric? run.Metric.options And on what.
---@field state? table As `run.Trainee` saves it.
---@field policy? rl.Policy
---@field values number[] On validation inputs, after each of its rounds; NaN where it had none.
---@field samples? number[] Of the last of those.
---@field outcome? run.Outcome The last of those in full, if there are limits.
---@field prices? table<string, number> What it has lately charged for each limited metric.
---@field is_outsider? boolean Whether it seldom ends as the best, so that a lead within the noise does not count.
---@field is_favoured? boolean Whether it mostly does, so that a lag within the noise does not count.
---@field starts_slowly? boolean Whether it stays in the race to the end.
---@field steps integer
---@field dropped? boolean

--- With `both_ways`, drawn actions are tried beside the likeliest ones.
---@alias auto.Validation "none"|"one_way"|"both_ways"

---@param outcome? run.Outcome none if there are no limits
---@return boolean
function race.surely_keeps(outcome) return not outcome or outcome.excess == 0 and outcome.is_sure end

--- The trainees that this thread has set up, which saves doing it again in the next round.
---@type table<auto.Candidate, run.Trainee>
local trainees = setmetatable({}, { __mode = "k" })

--- A trainee's policy, as one for the env of the race.
---@param candidate auto.Candidate
---@param trainee run.Trainee
---@return rl.Policy
function race.policy_of(candidate, trainee)
  local policy, adapter, nn = trainee:policy(), candidate.adapter, sojourn.nn
  if not adapter then return policy end
  local function fixed(weight, bias)
    local layer = nn.Linear { inputs = weight:size(2), outputs = #weight, rng = 1 }
    layer.weight:detach():copy_(weight)
    layer.bias:detach():copy_(bias)
    return layer
  end
  local layers = { fixed(adapter.observations, ABOVE_ZERO) } ---@type nn.Module[]
  layers[#layers + 1] = policy.normalizer
  layers[#layers + 1] = policy.network
  if adapter.choices then
    local choices = sojourn.tensor.new(adapter.choices, "int64")
    local picks = choices:unsqueeze(2):eq(sojourn.tensor.range(1, choices:max():item()))
    layers[#layers + 1] = fixed(picks:to("float32"), choices:eq(0):to("float32") * NEVER)
  end
  return sojourn.rl.Policy { network = nn.Sequential(layers), spaces = adapter.spaces, rng = policy.rng }
end

--- How a policy does on validation inputs.
---@param candidate auto.Candidate
---@param experiment run.Experiment
---@param policy rl.Policy
---@param validation auto.Validation
---@return run.Outcome|{}
local function validate(candidate, experiment, policy, validation)
  if validation == "none" then return {} end
  local scores, venue = sojourn.run.Scoreboard(candidate.metric or experiment.run.config.metric), candidate.venue
  local function play(greedy)
    local copy = policy:clone() --[[@as rl.Policy]]
    local env = venue and sojourn.envs.make(venue.env, venue.options) or experiment:make_env { purpose = "validation" }
    copy.greedy = greedy
    return scores:outcome(env, copy, { episodes = venue and venue.episodes or experiment.options.validation_episodes })
  end
  if validation == "one_way" then return play(policy.greedy) end
  local likeliest, drawn = play(true), play(false)
  policy.greedy = likeliest.value ~= nil and not scores:is_surely_better(drawn.samples, likeliest.samples)
  return policy.greedy and likeliest or drawn
end

--- Trains a candidate to the end of an iteration, and validates it.
---@param candidate auto.Candidate
---@param last integer
---@param validation auto.Validation
---@param trainee? run.Trainee
---@return table outcome
---@return run.Trainee
local function advance(candidate, last, validation, trainee)
  if not trainee then
    trainee = sojourn.run.Trainee(candidate.experiment, candidate.options)
    if candidate.state then trainee:restore(candidate.state) end
  end
  local rows, policy = trainee:train(last), race.policy_of(candidate, trainee)
  local experiment, outcome = trainee.experiment, { state = trainee:save(), policy = policy }
  -- The prices of limits hold the drawn actions to them, and not the likeliest ones.
  policy.greedy = not experiment.limits and (not candidate.policy or candidate.policy.greedy)
  outcome.validation = validate(candidate, experiment, policy, validation)
  outcome.prices = experiment.limits and experiment.limits:prices()
  outcome.steps = math.max(candidate.steps, rows[1] and rows[#rows].total_steps or experiment.env.total_steps)
  return outcome, trainee
end

--- In a worker: the trainees that it has set up, by name. Each is put into its candidate's state before it goes on.
---@type table<string, run.Trainee>
local at_hand = {}

--- What a worker does for one candidate.
---@param candidate auto.Candidate
---@param last integer
---@param validation auto.Validation
---@return table outcome
function race.advance_in_worker(candidate, last, validation)
  local kept = candidate.state and at_hand[candidate.name]
  if kept then kept:restore(candidate.state) end
  local outcome, trainee = advance(candidate, last, validation, kept)
  at_hand[candidate.name] = trainee
  return outcome
end

--- The workers of each race, by the list of all its candidates.
---@type table<auto.Candidate[], parallel.Workers>
local crews = setmetatable({}, { __mode = "k" })

--- The same for several on worker threads, or nil if that fails. A worker cannot find an env or a rule that only the
--- calling script has defined, and any other error is better raised again here, with the user's line.
---@param workers parallel.Workers
---@param candidates auto.Candidate[]
---@param lasts integer[]
---@param validation auto.Validation
---@return table[]? outcomes
local function advance_at_once(workers, candidates, lasts, validation)
  local taken = sojourn.tensor.zeros(1, "int64")
  local function work()
    local outcomes, index = {}, sojourn.parallel.increment(taken)
    while candidates[index] do
      outcomes[index] = race.advance_in_worker(candidates[index], lasts[index], validation)
      index = sojourn.parallel.increment(taken)
    end
    return outcomes
  end
  local finished, shares = pcall(workers.run, workers, work)
  if not finished then return tostring(shares):find("interrupted") and error(shares, 0) or nil end
  local outcomes = {}
  for _, share in ipairs(shares) do
    for index, outcome in pairs(share) do
      outcomes[index] = outcome
    end
  end
  return outcomes
end

--- Trains each candidate to a share of its iterations, and validates it.
---@param candidates auto.Candidate[]
---@param share number
---@param validation auto.Validation
---@param all auto.Candidate[] of the race, with those that have left it
function race.round(candidates, share, validation, all)
  local lasts = {}
  for index, candidate in ipairs(candidates) do
    lasts[index] = math.ceil(share * candidate.options.iterations - 1e-9)
  end
  local width = math.min(#candidates, sojourn.system.threads())
  crews[all] = crews[all] or width > 1 and sojourn.parallel.Workers(width) or nil
  local outcomes = width > 1 and advance_at_once(crews[all], candidates, lasts, validation)
  if crews[all] and (share == 1 or not outcomes) then
    crews[all]:close()
    crews[all] = nil
  end
  for index, candidate in ipairs(candidates) do
    local outcome = outcomes and outcomes[index]
    if outcome then
      trainees[candidate] = nil
    else
      outcome, trainees[candidate] = advance(candidate, lasts[index], validation, trainees[candidate])
    end
    candidate.state, candidate.policy, candidate.steps = outcome.state, outcome.policy, outcome.steps
    candidate.samples, candidate.prices = outcome.validation.samples, outcome.prices
    candidate.outcome = outcome.prices and outcome.validation.value and outcome.validation or nil
    table.insert(candidate.values, outcome.validation.value or (0 / 0))
  end
end

--- Takes a candidate out of the race.
---@param candidate auto.Candidate
function race.drop(candidate)
  candidate.dropped, trainees[candidate] = true, nil
  candidate.state, candidate.policy, candidate.samples, candidate.outcome = nil, nil, nil, nil
end

--- How far luck on the validation inputs may have moved one candidate's figure against another's.
---@param candidate auto.Candidate
---@param other auto.Candidate
---@return number
local function noise_between(candidate, other)
  local differences = {}
  for index, sample in ipairs(candidate.samples or {}) do
    local difference = sample - ((other.samples or {})[index] or sample)
    if difference == difference then table.insert(differences, difference) end
  end
  local gap = differences[1] and sojourn.stats.student(differences, 0.9) or {}
  return gap.low and (gap.high - gap.low) / 2 or 0
end

--- Whether a candidate's last figure is better than another's by more than the noise.
---@param candidate auto.Candidate
---@param other auto.Candidate
---@param metric run.Metric.options
---@return boolean
function race.is_ahead(candidate, other, metric)
  local ours, theirs = candidate.values[#candidate.values], other.values[#other.values]
  if theirs ~= theirs then return ours == ours end
  return (metric.direction == "lower" and theirs - ours or ours - theirs) > noise_between(candidate, other)
end

--- What a candidate's headline figure would lose if it were just at the limits, by the prices that the candidates have
--- found. On their way to the limits all swing about them, so it says little who keeps them at the moment.
---@param candidate auto.Candidate
---@param candidates auto.Candidate[]
---@param metric run.Metric.options
---@return number
local function debt_of(candidate, candidates, metric)
  local means, debt = (candidate.outcome or {}).means or {}, 0
  for _, side in ipairs { "at_most", "at_least" } do
    local debts = {}
    for name, bound in pairs(metric[side] or {}) do
      local prices = {}
      for _, other in ipairs(candidates) do
        prices[#prices + 1] = other.outcome and other.prices[name]
      end
      local excess = means[name] and prices[1] and (means[name] - bound) * (side == "at_most" and 1 or -1)
      debts[#debts + 1] = excess and excess * sojourn.stats.quantile(prices, 0.5)
    end
    table.sort(debts) -- for the same sum in every process
    for _, each in ipairs(debts) do
      debt = debt + each
    end
  end
  if debt == 0 or (means["return"] or 0) == 0 then return debt end
  return debt * math.abs(means[metric.name] / means["return"]) -- prices are in the unit of the rewards
end

--- The candidates that are still in the race, the best first.
---@param candidates auto.Candidate[]
---@param metric run.Metric.options
---@return auto.Candidate[]
function race.standings(candidates, metric)
  local standings, costs, orders, favourite = {}, {}, {}, nil
  for order, candidate in ipairs(candidates) do
    if not candidate.dropped then
      local cost = (metric.direction == "lower" and 1 or -1) * (candidate.values[#candidate.values] or 0)
      cost = cost + debt_of(candidate, candidates, metric)
      if candidate.settings.initial_policy == "leaning" then cost = cost + LEANING_MARGIN * math.abs(cost) end
      standings[#standings + 1], orders[candidate] = candidate, order
      costs[candidate] = cost == cost and cost or math.huge
      local is_usual = not (candidate.is_outsider or candidate.is_favoured)
      if is_usual and costs[candidate] < (costs[favourite] or math.huge) then favourite = candidate end
    end
  end
  for _, candidate in ipairs(favourite and standings or {}) do
    if candidate.is_outsider or candidate.is_favoured then
      local noise = noise_between(candidate, assert(favourite))
      costs[candidate] = costs[candidate] + (candidate.is_favoured and -noise or noise)
    end
  end
  table.sort(standings, function(first, second)
    if costs[first] == costs[second] then return orders[first] < orders[second] end
    return costs[first] < costs[second]
  end)
  return standings
end

--- A candidate as it now stands.
---@param candidate auto.Candidate
---@return auto.Candidate # one that has its policy, but cannot train on
function race.frozen(candidate)
  local now = {}
  for key, value in pairs(candidate) do
    now[key] = value
  end
  now.values, now.state = { table.unpack(candidate.values) }, { iteration = candidate.state.iteration }
  now.policy = candidate.policy:clone()
  return now
end

--- The leader as it now stands, unless it ranks behind an earlier peak.
---@param leader auto.Candidate
---@param peak? auto.Candidate
---@param metric run.Metric.options
---@return auto.Candidate
function race.higher_peak(leader, peak, metric)
  if peak and race.standings({ leader, peak }, metric)[1] == peak then return peak end
  return race.frozen(leader)
end

return race
