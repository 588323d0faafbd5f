--- A worker's own copy of a global network. It takes the global weights before a rollout and gives its gradients to
--- the global optimizer after it, with no lock and no waiting (Mnih and others, 2016).
local sojourn = require "sojourn"

---@class options.Replica
---@field network any the copy
---@field private pairs { own: Tensor, global: Tensor }[]
---@field private optimizer optim.Optimizer
local Replica = {}
Replica.__index = Replica

---@param network nn.Module
---@param optimizer optim.Optimizer of all its parameters
---@param worker parallel.Worker
---@return options.Replica
function Replica.new(network, optimizer, worker)
  local own, pairs = network, {}
  if worker.count > 1 then -- a worker that is alone has no one to change the weights under it
    own = worker:locked(network.clone, network)
    for index, parameter in ipairs((own:parameters())) do
      pairs[index] = { own = parameter, global = optimizer.parameters[index] }
    end
  end
  return setmetatable({ network = own, pairs = pairs, optimizer = optimizer }, Replica)
end

function Replica:pull()
  for _, pair in ipairs(self.pairs) do
    pair.own:detach():copy_(pair.global:detach())
  end
end

--- Applies the copy's gradients, and clears them.
---@param lr number
---@param tensor_norm? number clips each tensor's gradient to this length
function Replica:push(lr, tensor_norm)
  for _, pair in ipairs(self.pairs) do
    pair.global.grad, pair.own.grad = pair.own.grad, nil
  end
  if tensor_norm then
    for _, parameter in ipairs(self.optimizer.parameters) do
      sojourn.optim.clip_grad_norm({ parameter }, tensor_norm)
    end
  end
  self.optimizer.lr = lr
  self.optimizer:step()
  self.optimizer:zero_grad()
end

return Replica
