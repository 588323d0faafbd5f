-- A policy gradient from tensors and autograd alone: no layers, no optimizer, no experiment.
--
--     sojourn examples/policy_gradient.lua
local sojourn = require "sojourn"
local tensor = sojourn.tensor

local env = sojourn.envs.make("cartpole", { copies = 32, seed = 1 })
local rng = sojourn.random.new(1)
local weight = tensor.zeros({ 4, 1 }):requires_grad_()
local run = sojourn.run.create { name = "policy_gradient" }

--- The chance of pushing right, for each row.
local function chance(observation) return observation:matmul(weight):squeeze(-1):sigmoid() end

for _ = 1, 40 do
  -- One episode in each copy. `alive` is 1 until that episode ends.
  local observation = env:reset()
  local alive, returns, log_probability = tensor.ones(32), tensor.zeros(32), tensor.zeros(32)
  while alive:any():item() do
    local right = chance(observation)
    local pushes_right = rng:uniform({ 32 }):lt(right)
    log_probability = log_probability + alive * tensor.where(pushes_right, right, 1 - right):log()
    local reward, terminated, truncated
    observation, reward, terminated, truncated = env:step(pushes_right + 1)
    returns, alive = returns + alive * reward, alive * ~(terminated | truncated)
  end

  -- Make the episodes that beat the mean likelier, by a step of a fixed length.
  local objective = (log_probability * (returns - returns:mean())):mean()
  objective:backward()
  weight:detach():add_(weight.grad / (weight.grad:norm() + 1e-8), 0.7)
  weight.grad = nil
  run:log { total_steps = env.total_steps, ["return"] = returns:mean() }
end

-- Any function can be scored beside the env's baselines, on inputs that training never saw.
local policy = sojourn.rl.Rule {
  spaces = env.spaces,
  act = function(_, observation) return chance(observation):gt(0.5) + 1 end,
}
local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
scores:play(env:remake { purpose = "test", copies = 100 }, policy, { episodes = 200 })
run:record(scores)
run:report()
print(run)
