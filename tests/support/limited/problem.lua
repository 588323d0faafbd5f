-- Small problems with one limit, each as an env and as the linear programme of its optimum.
local sojourn = require "sojourn"

local limited = {}

--- A problem has `states`, `actions`, `start`, and `outcomes(state, action)`: a list of { chance, next, reward, total,
--- count }, where a next state of 0 is an ending. Its metric is the sum of the totals over that of the counts.
local function pick(outcomes, rng)
  local draw = rng:uniform()
  for _, outcome in ipairs(outcomes) do
    draw = draw - outcome[1]
    if draw < 0 then return outcome end
  end
  return outcomes[#outcomes]
end

--- `problem.report(total, count, ended)` gives the metric as the env's user would write it.
function limited.env(problem)
  local Env = sojourn.envs.define { name = problem.name, objective = problem.average and "average" or "return" }
  local warmup, known = problem.average and 50 or 0, {}
  for state = 1, problem.states do
    known[state] = {}
    for action = 1, problem.actions do
      known[state][action] = problem.outcomes(state, action)
    end
  end
  function Env.spaces()
    local steps = problem.average and 450 or nil
    local width = #problem.observe(1)
    return { observation = width, actions = problem.actions, max_steps = steps, warmup = steps and warmup }
  end
  function Env:reset()
    self.state, self.steps, self.total, self.count, self.ended = problem.start, 0, 0, 0, false
  end
  function Env:observe() return problem.observe(self.state) end
  function Env:step(action)
    local outcome = pick(known[self.state][action], self.rng)
    self.steps, self.ended = self.steps + 1, outcome[2] == 0
    if self.steps > warmup then
      self.total, self.count = self.total + outcome[4], self.count + outcome[5]
    end
    self.state = self.ended and self.state or outcome[2]
    return outcome[3], self.ended
  end
  function Env:metrics() return { [problem.metric] = problem.report(self.total, self.count, self.ended) } end
  Env.baselines.rule = { grid = { level = problem.levels }, exhaustive = true }
  function Env.baselines.rule.act(self, parameters) return problem.rule(self.state, parameters.level) end
  Env.problem = problem
  return Env
end

--- The value of the linear programme, through its dual: the least, over the limit's price, of the best value with that
--- price charged. That is convex in the price.
function limited.optimum(problem)
  local sign = problem.side == "at_most" and 1 or -1
  local function dual(price)
    local columns = { state = {}, action = {}, next_state = {}, chance = {}, reward = {} }
    for state = 1, problem.states do
      for action = 1, problem.actions do
        for _, outcome in ipairs(problem.outcomes(state, action)) do
          local reward = outcome[3] - price * sign * (outcome[4] - problem.bound * outcome[5])
          local row = { state = state, action = action, next_state = outcome[2], chance = outcome[1], reward = reward }
          for name, value in pairs(row) do
            table.insert(columns[name], value)
          end
        end
      end
    end
    local model = sojourn.mdp.Model { transitions = columns, start = problem.start }
    return model:solve(problem.average and { objective = "average" } or {}).value
  end
  local low, high = 0, 1000
  for _ = 1, 70 do
    local first, second = low + (high - low) / 3, high - (high - low) / 3
    if dual(first) < dual(second) then
      high = second
    else
      low = first
    end
  end
  return dual(low)
end

return limited
