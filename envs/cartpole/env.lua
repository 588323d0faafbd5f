local CartPole = require("sojourn.envs.compiled").define "cartpole"

---@param state table
---@return string
function CartPole.render(_, state)
  local before = (" "):rep(math.floor(math.min(math.max(0, 20.5 + state.position / 2.4 * 20), 80)))
  local pole = state.angle > 0.02 and " /" or state.angle < -0.02 and " \\" or " |"
  return ("%s%s\n%s[_]\n%s\nposition %.2f, angle %.1f°"):format(
    before,
    pole,
    before,
    ("-"):rep(43),
    state.position,
    math.deg(state.angle)
  )
end

return CartPole
