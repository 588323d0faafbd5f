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

local ARROWS = { "↑", "↖", "←", "↙", "↓", "↘", "→", "↗" }

---@param state table
---@return string
function Pendulum.render(_, state)
  local degrees = (math.deg(state.angle) + 180) % 360 - 180
  return ("%s %.0f° from upright, turning at %.2f rad/s"):format(
    ARROWS[math.floor(degrees / 45 + 0.5) % 8 + 1],
    degrees,
    state.angular_velocity
  )
end

return Pendulum
