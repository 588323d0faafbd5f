-- Orders and stock cost money, and a share of the demand must be met. The metric is a pooled ratio.
local DEMAND = { 0.2, 0.3, 0.3, 0.15, 0.05 }

return require("problem").env {
  name = "limited_stock",
  average = true,
  metric = "fill_rate",
  side = "at_least",
  bound = 0.9,
  states = 11,
  actions = 3,
  start = 4,
  observe = function(state) return { state - 1 } end,
  outcomes = function(state, action)
    local outcomes, order = {}, ({ 0, 2, 5 })[action]
    for index, chance in ipairs(DEMAND) do
      local sold = math.min(state - 1, index - 1)
      local left = state - 1 - sold
      local cost = 0.5 * left + (order > 0 and 2 or 0)
      outcomes[index] = { chance, math.min(left + order, 10) + 1, -cost, sold, index - 1 }
    end
    return outcomes
  end,
  report = function(total, count) return { total, count } end,
  levels = { 1, 2, 3, 4, 5 },
  rule = function(state, level) return state <= level and 3 or 1 end,
}
