--- Scoring under other conditions: every combination of some options' values, as one table and its plots.
local axes = require "sojourn.sweep.axes"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local groups = require "sojourn.compare.groups"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local records = require "sojourn.compare.records"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"
local verdict = require "sojourn.scoring.verdict"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.run
local run = {}

local MOST_POINTS, MOST_LINES = 1000, 6

local COLUMNS = { "policy", "role", "metric", "value", "low", "high", "n", "status" }

--- `run.WhatIf(options)` scores policies at every combination of some options' values. Each option is a list, or text
--- as a sweep takes it: `0.6,0.7` or `1..9`. `sojourn eval` does this for a run.
---
---     local what_if = sojourn.run.WhatIf { max_steps = "10,20" }
---     what_if:score(function(changes)
---       local scores = sojourn.run.Scoreboard { name = "return", direction = "higher" }
---       local env = sojourn.envs.make("cartpole", { purpose = "test", max_steps = changes.max_steps })
---       scores:play(env, nil, { episodes = 30 })
---       return scores
---     end)
---     print(what_if:chart "max_steps")
---@class run.WhatIf
---@field keys string[] The options that vary.
---@field points table[] The values of those at each point.
---@field package boards run.Scoreboard[]
---@overload fun(options: table<string, string|any[]>): run.WhatIf
local WhatIf = class.define "run.WhatIf"
run.WhatIf = WhatIf

---@package
function WhatIf:init(given)
  self.keys = tables.sorted_keys(types.check(given, "table<string, any>", "run.WhatIf: the options"))
  self.points, self.boards = { {} }, {}
  for _, key in ipairs(self.keys) do
    local values, crossed = axes.read(given[key], function() return false end, key).values, {}
    if not values then fail("%s: only a sweep draws values at random; list them, or give a range", key) end
    ---@cast values any[]
    if #values * #self.points > MOST_POINTS then fail("that is over %d combinations of values", MOST_POINTS) end
    for _, point in ipairs(self.points) do
      for _, value in ipairs(values) do
        local read = type(value) == "string" and types.get("number").parse(value)
        crossed[#crossed + 1] = tables.merge(point, { [key] = read and tostring(read) == value and read or value })
      end
    end
    self.points = crossed
  end
end

--- Scores each point.
---@param score fun(changes: table): run.Scoreboard
function WhatIf:score(score)
  types.check(score, "function", "WhatIf:score: the argument")
  self.boards = tables.map(
    self.points,
    function(point) return types.check(score(tables.merge(point)), "run.Scoreboard", "what the function returns") end
  )
end

--- The rows of `results.csv` at every point, each with a column for each option.
---@return table[] rows
---@return string[] columns
function WhatIf:rows()
  local rows = {}
  local names = tables.map(self.keys, function(key) return records.column_of(key, COLUMNS) end)
  for index, scores in ipairs(self.boards) do
    for _, row in ipairs(scores:results()) do
      for position, key in ipairs(self.keys) do
        row[names[position]] = records.cell_of(self.points[index][key])
      end
      rows[#rows + 1] = row
    end
  end
  return rows, tables.join(names, COLUMNS)
end

--- For each point, its name and then the lines that a function gives for its scores.
---@nodoc
---@param lines_of fun(scores: run.Scoreboard): string[]
---@return string[]
function WhatIf:lines(lines_of)
  local order, points_of = {}, {}
  for index, scores in ipairs(self.boards) do
    for _, line in ipairs(lines_of(scores)) do
      order[#order + 1], points_of[line] = not points_of[line] and line or nil, points_of[line] or {}
      table.insert(points_of[line], groups.name_of(self.points[index], self.keys))
    end
  end
  return tables.map(order, function(line)
    if #points_of[line] == #self.boards then return line end
    return ("At %s: %s"):format(table.concat(points_of[line], " and at "), line)
  end)
end

--- A header, and a row for each point with each policy's headline figure.
---@nodoc
---@return string[][]
function WhatIf:cells()
  local policies, by_point = {}, {}
  for index, scores in ipairs(self.boards) do
    local cells = verdict.cells(scores:results(), scores.metric)
    local headline, limited = tables.find(cells[1], scores.metric.name), cells[1][3] == "limits"
    by_point[index] = {}
    for _, row in ipairs(table.move(cells, 2, #cells, 1, {})) do
      policies[#policies + 1] = not tables.find(policies, row[1]) and row[1] or nil
      by_point[index][row[1]] = (row[headline] or "") .. (limited and row[3] ~= "kept" and ", " .. row[3] or "")
    end
  end
  local rows = tables.map(by_point, function(own, index)
    local values = tables.map(self.keys, function(key) return page.spelled(self.points[index][key]) end)
    return tables.join(values, tables.map(policies, function(policy) return own[policy] or "" end))
  end)
  return tables.join({ tables.join(self.keys, policies) }, rows)
end

---@class run.WhatIf.chart.options
---@field metric? string The figure that is drawn. By default it is the headline.
---@field policies? string[] The policies that are drawn. By default they are the learned ones, the bounds, and the
--- baselines that are ever the best.
---@field title? string The words above the chart.
---@field x_label? string The words under the horizontal axis.
---@field y_label? string The words beside the vertical axis.
---@field log_y? boolean Whether the vertical axis is logarithmic.

--- The policies that are worth a line.
---@param boards run.Scoreboard[]
---@return string[]
local function leading(boards)
  local names = {}
  for _, scores in ipairs(boards) do
    local has_baseline = false
    for _, entry in ipairs(verdict.ranking(scores:results(), scores.metric)) do
      local leads = entry.role ~= "baseline" or not has_baseline
      names[#names + 1] = leads and not tables.find(names, entry.policy) and entry.policy or nil
      has_baseline = has_baseline or entry.role == "baseline"
    end
  end
  return table.move(names, 1, MOST_LINES, 1, {})
end

--- A metric against one of the options, with a line for each policy and each setting of the other options. Values that
--- are not numbers get a row each.
---@param key string
---@param given? run.WhatIf.chart.options
---@return plot.Chart
function WhatIf:chart(key, given)
  local options = resolve("run.WhatIf.chart", given, "WhatIf:chart")
  types.check(key, self.keys, "WhatIf:chart: the option")
  local headline = (self.boards[1] or fail("WhatIf:chart: call score() first")).metric
  local metric, others = options.metric or headline.name, tables.filter(self.keys, function(own) return own ~= key end)
  local label = options.y_label or metric == headline.name and page.axis_label(headline) or metric
  local title, series, by_name, bars = options.title or ("%s as %s varies"):format(metric, key), {}, {}, {}
  for index, scores in ipairs(self.boards) do
    local point = self.points[index]
    for _, policy in ipairs(options.policies or leading(self.boards)) do
      local row = scores:find(policy, metric) or {}
      local name = others[1] and ("%s, %s"):format(policy, groups.name_of(point, others)) or policy
      if not by_name[name] then
        by_name[name] = { name = name, x = {}, y = {}, low = {}, high = {} }
        series[#series + 1] = by_name[name]
      end
      local line = by_name[name]
      line.style = row.role == "bound" and "dashed" or line.style
      for field, value in pairs {
        x = tonumber(point[key]) or false,
        y = row.value or false,
        low = row.low or false,
        high = row.high or false,
      } do
        table.insert(line[field], value or (0 / 0))
      end
      local bar =
        { name = ("%s: %s"):format(page.spelled(point[key]), name), group = policy, low = row.low, high = row.high }
      bars[#bars + 1] = row.value and tables.merge(bar, { value = row.value })
    end
  end
  if tables.filter(self.points, function(point) return not tonumber(point[key]) end)[1] then
    return plot.bars { bars = bars, style = "points", title = title, x_label = label }
  end
  local levels = {}
  for _, side in ipairs { "at_most", "at_least" } do
    local bound = not tables.find(self.keys, side .. "." .. metric) and (headline[side] or {})[metric]
    levels[#levels + 1] = bound and { name = "the limit", y = bound } or nil
  end
  local x_label = options.x_label or key
  return plot.lines {
    series = series,
    levels = levels,
    title = title,
    x_label = x_label,
    y_label = label,
    log_y = options.log_y,
  }
end

return run
