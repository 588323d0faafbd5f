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

--- Each worker's gradient of a loss on its own episode.
---@param batch rl.Episodes
---@param advantages Tensor [steps, workers]
---@param loss function as `LoadBalance.loss`
---@param entropy_weight number
---@return Tensor gradients [workers, parameters]
---@return table<string, number> totals of the loss's terms, over the workers
function Workers:gradients(batch, advantages, loss, entropy_weight)
  local pieces, totals = {}, {}
  for worker, episode in ipairs(batch.episodes) do
    local function own(values) return values:select(2, worker):narrow(1, 1, episode.steps) end
    local weights = own(advantages):to("float32")
    local total, terms = loss(self.policy, own(batch.observations), own(batch.actions), weights, entropy_weight)
    total:backward()
    for _, parameter in ipairs(self.parameters) do
      pieces[#pieces + 1], parameter.grad = parameter.grad:flatten(), nil
    end
    for name, term in pairs(terms) do
      totals[name] = (totals[name] or 0) + term:item()
    end
  end
  return tensor.cat(pieces):reshape(#batch.episodes, -1), totals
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

--- The sum of every rank's workers' gradients, taken in order so that the bits do not depend on who computed which.
---@param gradients Tensor this rank's
---@return Tensor
function Workers.gather_gradient(gradients)
  local all = parallel.gather(gradients):reshape(-1, gradients:size(2))
  local total = all[1]:clone()
  for worker = 2, #all do
    total:add_(all[worker])
  end
  return total
end

return Workers
