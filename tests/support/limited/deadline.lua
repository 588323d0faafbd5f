-- Six tasks in ten days, at a cheap pace or a dear one. The chance of missing the deadline is limited, and the metric
-- exists only at the end.
local TASKS, DAYS, CHANCES, COSTS = 6, 10, { 0.5, 0.9 }, { 1, 3 }

local function parts(state) return (state - 1) % TASKS + 1, (state - 1) // TASKS + 1 end

return require("problem").env {
  name = "limited_deadline",
  metric = "missed",
  side = "at_most",
  bound = 0.15,
  states = TASKS * DAYS,
  actions = 2,
  start = TASKS * DAYS,
  observe = function(state) return { parts(state) } end,
  outcomes = function(state, action)
    local outcomes, tasks, days = {}, parts(state)
    for done = 0, 1 do
      local left, chance = tasks - done, done == 1 and CHANCES[action] or 1 - CHANCES[action]
      local ends = left == 0 or days == 1
      local following = ends and 0 or (days - 2) * TASKS + left
      outcomes[done + 1] = { chance, following, -COSTS[action], ends and left > 0 and 1 or 0, ends and 1 or 0 }
    end
    return outcomes
  end,
  report = function(total, _, ended) return ended and total or nil end,
  levels = { 0, 1, 2, 3, 4 },
  rule = function(state, level)
    local tasks, days = parts(state)
    return days - tasks <= level and 2 or 1
  end,
}
