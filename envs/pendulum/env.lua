local envs = require "sojourn.envs"
local native = require "sojourn.envs.pendulum.native"

local Pendulum = envs.define {
  name = "pendulum",
  description = "swing a pendulum up and hold it, with a torque from -2 to 2",
}

---@return userdata
function Pendulum.simulator() return native.simulator() end

---@return envs.Spaces.options
function Pendulum.spaces() return { max_steps = 200 } end

return Pendulum
