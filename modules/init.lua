--- The root module. Each field is also `require "sojourn.<name>"`, and is loaded at its first use.
---@class sojourn
---@field tensor sojourn.tensor Arrays and their gradients.
---@field random sojourn.random Streams of random numbers.
---@field nn sojourn.nn Layers, losses and distributions.
---@field optim sojourn.optim Optimizers and schedules.
---@field linalg sojourn.linalg Eigenvalues, singular values and linear systems.
---@field envs sojourn.envs Environments.
---@field events sojourn.events Calendars, varying rates and tallies for event simulations.
---@field rl sojourn.rl Policies, rollouts, returns, losses and evaluation.
---@field mdp sojourn.mdp Exact optima, and exact values of policies.
---@field stats sojourn.stats Confidence intervals.
---@field csv sojourn.csv CSV files.
---@field store sojourn.store Tensor files and snapshots.
---@field run sojourn.run Experiments and run folders.
---@field plot sojourn.plot Charts.
---@field parallel sojourn.parallel Worker threads that share tensors.
---@field system sojourn.system Clocks and threads.
local sojourn = {}

sojourn.version = "0.1.0"

return setmetatable(sojourn, {
  __index = function(_, name)
    local module = "sojourn." .. tostring(name)
    sojourn[name or ""] = package.preload[module] and require(module) or nil
    return rawget(sojourn, name)
  end,
})
