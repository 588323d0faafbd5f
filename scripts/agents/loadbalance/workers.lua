--- Workers for policy gradients. Each plays one episode and computes its gradient; applying their sum is another's job.
---
--- A worker's draws depend on its number and the round alone, and a team holds a policy and an env of its own. So the
--- workers can be shared out among teams that exchange only parameters, returns, advantages and gradients.
local loadbalance = require "sojourn.envs.loadbalance"
local sojourn = require "sojourn"
local parallel, tensor = sojourn.parallel, sojourn.tensor

---@class loadbalance.Workers
---@field env envs.Env Of load balancing, with a copy for each worker.
---@field policy rl.Policy
---@field parameters Tensor[] The policy's.
---@field rng Stream
---@field first integer The number of this team's first worker.
local Workers = {}
Workers.__index = Workers

---@param options { env: envs.Env, policy: rl.Policy, rng: Stream, first: integer? } the policy is copied
---@return loadbalance.Workers
function Workers.new(options)
  local team = { env = options.env, policy = options.policy:clone(), rng = options.rng, first = options.first or 1 }
  team.parameters = team.policy:parameters()
  return setmetatable(team, Workers)
end

---@param parameters Tensor flat
function Workers:set_parameters(parameters) self.policy:set_flat_parameters(parameters) end

--- Each worker plays its input to the end, drawing its actions.
---@param inputs integer[]
---@param round integer keys the draws
---@return rl.Episodes
function Workers:play(inputs, round)
  local streams = {}
  for worker = 1, self.env.copies do
    streams[worker] = self.rng:split(round, self.first + worker - 1)
  end
  return loadbalance.collect_episodes(self.env, self.policy, inputs, streams)
end

--- A worker's share of an update. Losses are sums over its steps.
---@class loadbalance.WorkerReport
---@field gradient Tensor Flat.
---@field policy_loss number
---@field entropy_loss number Minus the entropy, as a share of the most that it can be.
---@field squared_advantage number The mean.

--- The gradient of one worker's loss.
---@param batch rl.Episodes
---@param advantages Tensor [steps, workers]
---@param worker integer within this team
---@param entropy_weight number
---@return loadbalance.WorkerReport
function Workers:gradient(batch, advantages, worker, entropy_weight)
  local function own(values) return values:select(2, worker):narrow(1, 1, batch.episodes[worker].steps) end
  local logits = self.policy(own(batch.observations)) --[[@as Tensor]]
  local choice, weights = self.policy:distribution(logits), own(advantages):to("float32")
  local policy_loss = choice:log_prob(own(batch.actions)):mul(weights):sum():neg()
  local entropy_loss = choice:entropy():sum():div(-math.log(math.max(2, logits:size(-1))))
  local loss = entropy_weight > 0 and policy_loss + entropy_loss * entropy_weight or policy_loss
  loss:backward()
  local pieces = {}
  for index, parameter in ipairs(self.parameters) do
    pieces[index], parameter.grad = parameter.grad:flatten(), nil
  end
  return {
    gradient = tensor.cat(pieces),
    policy_loss = policy_loss:item(),
    entropy_loss = entropy_loss:item(),
    squared_advantage = weights:square():mean():item(),
  }
end

--- Every worker's report, in order.
---@param batch rl.Episodes
---@param advantages Tensor
---@param entropy_weight number
---@return loadbalance.WorkerReport[]
function Workers:gradients(batch, advantages, entropy_weight)
  local reports = {}
  for worker = 1, self.env.copies do
    reports[worker] = self:gradient(batch, advantages, worker, entropy_weight)
  end
  return reports
end

--- The sum of some reports, taken in order so that the bits do not depend on who computed which.
---@param reports loadbalance.WorkerReport[]
---@return loadbalance.WorkerReport
function Workers.sum(reports)
  local total = {}
  for _, report in ipairs(reports) do
    for name, value in pairs(report) do
      total[name] = total[name] and total[name] + value or value
    end
  end
  return total
end

--- The episodes of every MPI rank, in the workers' order, with what it takes to form advantages. Teams must be of
--- one size.
---@param batch rl.Episodes this rank's
---@param inputs integer[] of all the workers
---@param with_observations boolean which only critics need
---@return rl.Episodes
function Workers.gather_episodes(batch, inputs, with_observations)
  if parallel.size() == 1 then return batch end
  local longest = parallel.all_reduce(tensor.new({ #batch.rewards }, "int64"), "max"):item()
  local function gathered(values)
    local padded = tensor.zeros({ longest, table.unpack(values.shape, 2) }, values.dtype)
    padded:narrow(1, 1, #values):copy_(values)
    return parallel.gather(padded):transpose(1, 2):reshape { longest, #inputs, table.unpack(values.shape, 3) }
  end
  return {
    inputs = inputs,
    rewards = gathered(batch.rewards),
    durations = gathered(batch.durations),
    active = gathered(batch.active:to("float32")):gt(0),
    observations = with_observations and gathered(batch.observations) or nil,
  } --[[@as any]]
end

--- The sum of every rank's workers' gradients, in the workers' order.
---@param reports loadbalance.WorkerReport[] this rank's
---@return Tensor
function Workers.gather_gradient(reports)
  local own = {}
  for worker, report in ipairs(reports) do
    own[worker] = report.gradient
  end
  local all = parallel.gather(tensor.stack(own)):reshape(-1, #own[1])
  local total = all[1]:clone()
  for worker = 2, #all do
    total:add_(all[worker])
  end
  return total
end

return Workers
