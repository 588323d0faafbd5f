-- Random small decision problems, and their optima by trying every policy on dense matrices.
local sojourn = require "sojourn"
local tensor = sojourn.tensor

local problems = {}

--- `problem[state][action]` lists `{ chance, next_state, reward, duration }`, or is nil. Few outcomes make for periodic
--- chains and for several closed classes. `kind` may ask for `endings` and for `durations`, of which some are 0.
function problems.random(rng, kind)
  local problem = { states = rng:integer(1, 5), actions = rng:integer(1, 3), start = {} }
  local widest, weights = rng:integer(3), {}
  for state = 1, problem.states do
    problem[state], weights[state] = {}, (state == 1 or rng:bernoulli(0.4)) and rng:uniform() or 0
    local sure = rng:integer(problem.actions)
    for action = 1, problem.actions do
      local outcomes, total = {}, 0
      local instant = kind.durations and action ~= sure and rng:bernoulli(0.3)
      for index = 1, rng:integer(widest) do
        local ends = kind.endings and rng:bernoulli(0.25)
        local reward = (instant or kind.costs and not ends) and -rng:integer(0, 2) or rng:integer(-4, 6) / 2
        local duration = instant and 0 or kind.durations and rng:integer(6) / 2 or 1
        outcomes[index] = { rng:integer(9), ends and 0 or rng:integer(problem.states), reward, duration }
        total = total + outcomes[index][1]
      end
      for _, outcome in ipairs(outcomes) do
        outcome[1] = outcome[1] / total
      end
      problem[state][action] = (action == sure or rng:bernoulli(0.8)) and outcomes or nil
    end
  end
  problem.start = (tensor.new(weights, "float64") / tensor.new(weights, "float64"):sum()):totable()
  return problem
end

--- The matrix, rewards and durations of a policy, which has a list of probabilities for each state.
local function chain_of(problem, policy, restarts)
  local moves = tensor.zeros({ problem.states, problem.states }, "float64"):totable()
  local rewards, durations = {}, {}
  for state, row in ipairs(moves) do
    rewards[state], durations[state] = { 0 }, { 0 }
    for action, weight in pairs(policy[state]) do
      for _, outcome in ipairs(problem[state][action] or {}) do
        local chance, target, reward, duration = weight * outcome[1], table.unpack(outcome, 2)
        for other = 1, problem.states do
          row[other] = row[other]
            + chance * (other == target and 1 or target == 0 and restarts and problem.start[other] or 0)
        end
        rewards[state][1], durations[state][1] =
          rewards[state][1] + chance * reward, durations[state][1] + chance * duration
      end
    end
  end
  return tensor.new(moves, "float64"), tensor.new(rewards, "float64"), tensor.new(durations, "float64")
end

--- A policy's value, or nil if under it an episode may never end, or time may stop.
function problems.value(problem, policy, criterion)
  local average, start = criterion.objective == "average", tensor.new({ problem.start }, "float64")
  local moves, rewards, durations = chain_of(problem, policy, average)
  if average then
    local limit = (moves + tensor.eye(problem.states, "float64")) / 2
    for _ = 1, 24 do
      limit = limit:matmul(limit)
      limit = limit / limit:sum(2, true)
    end
    local ends_up, time = start:matmul(limit), limit:matmul(durations)
    if ends_up:matmul(time:lt(1e-12):to("float64")):item() > 1e-12 then return nil end
    return ends_up:matmul(limit:matmul(rewards) / time:maximum(1e-12)):item()
  end
  moves = moves * (criterion.gamma or 1)
  local values = rewards
  for _ = 2, criterion.horizon or 0 do
    values = rewards + moves:matmul(values)
  end
  for _ = 1, criterion.horizon and 0 or 24 do
    values, moves = values + moves:matmul(values), moves:matmul(moves)
  end
  if not criterion.horizon and start:matmul(moves):sum():item() > 1e-12 then return nil end
  return start:matmul(values):item()
end

local function backward_induction(problem, horizon, gamma)
  local later = {}
  for _ = 1, horizon do
    local now = {}
    for state = 1, problem.states do
      for _, outcomes in pairs(problem[state]) do
        local value = 0
        for _, outcome in ipairs(outcomes) do
          value = value + outcome[1] * (outcome[3] + gamma * (later[outcome[2]] or 0))
        end
        now[state] = math.max(value, now[state] or value)
      end
    end
    later = now
  end
  return (tensor.new(later, "float64") * tensor.new(problem.start, "float64")):sum():item()
end

--- Nil if no policy has a value.
function problems.optimum(problem, criterion)
  if criterion.horizon then return backward_induction(problem, criterion.horizon, criterion.gamma or 1) end
  local policy, best = {}, nil
  local function try_from(state)
    if state > problem.states then
      local value = problems.value(problem, policy, criterion)
      best = value and math.max(value, best or value) or best
      return
    end
    for action in pairs(problem[state]) do
      policy[state] = { [action] = 1 }
      try_from(state + 1)
    end
  end
  try_from(1)
  return best
end

--- A policy that draws among the allowed actions, as a list of probabilities for each state.
function problems.random_policy(problem, rng)
  local policy = {}
  for state = 1, problem.states do
    local weights = tensor.zeros(problem.actions, "float64")
    for action = 1, problem.actions do
      weights[action] = problem[state][action] and rng:integer(4) or 0
    end
    policy[state] = (weights / weights:sum()):totable()
  end
  return policy
end

return problems
