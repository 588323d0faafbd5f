local envs = require "sojourn.envs"
local native = require "sojourn.envs.cartpole.native"

local CartPole = envs.define {
  name = "cartpole",
  description = "balance a pole on a cart by pushing left (1) or right (2)",
}

---@return userdata
function CartPole.simulator() return native.simulator() end

---@return envs.Spaces.options
function CartPole.spaces() return { max_steps = 500 } end

return CartPole
