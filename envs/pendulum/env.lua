local Pendulum = require("sojourn.envs.compiled").define "pendulum"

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
