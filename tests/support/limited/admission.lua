-- Each admitted job pays 1, and the mean number of jobs is limited. The metric is a plain mean.
return require("problem").env {
  name = "limited_admission",
  average = true,
  metric = "jobs",
  side = "at_most",
  bound = 0.8,
  states = 11,
  actions = 2,
  start = 1,
  observe = function(state) return { state - 1 } end,
  outcomes = function(state, action)
    local outcomes = {}
    for arrived = 0, 1 do
      for served = 0, 1 do
        local admitted = action == 2 and state < 11 and arrived or 0
        local jobs = math.max(0, state - 1 + admitted - served)
        outcomes[#outcomes + 1] = { 0.5 * (served == 1 and 0.45 or 0.55), jobs + 1, admitted, jobs, 1 }
      end
    end
    return outcomes
  end,
  report = function(total, count) return total / count end,
  levels = { 1, 2, 3, 4 },
  rule = function(state, level) return state <= level and 2 or 1 end,
}
