--- `report.html`: one page that needs no network, drawn from the files of a run folder.
local files = require "sojourn.core.files"
local plot = require "sojourn.plot"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local verdict = require "sojourn.run.verdict"

local report = {}

local STYLE = [[
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 860px; margin: 2em auto; padding: 0 1em }
.verdict { font-size: 1.15em; border-left: 4px solid #0072b2; padding-left: 1em }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #e4e4e4; white-space: nowrap }
tr.learned { font-weight: bold }
figure { margin: 1.5em 0 }
figure > svg { max-width: 100%; height: auto }]]

---@param metric run.Metric.options
---@return string
local function axis_label(metric)
  return ("%s (%s%s is better)"):format(metric.name, metric.unit and metric.unit .. ", " or "", metric.direction)
end

--- The headline metric of each policy, as bars.
---@param run run.Run
---@return plot.Chart?
local function results_chart(run)
  local results, metric, bars = run:results(), run.config.metric, {}
  for _, entry in ipairs(verdict.ranking(results, metric)) do
    local own =
      tables.filter(results, function(row) return row.policy == entry.policy and row.value == entry.value end)[1]
    bars[#bars + 1] = entry.value
      and { name = entry.policy, group = entry.role, value = entry.value, low = own.low, high = own.high }
  end
  return bars[1] and plot.bars { title = "Test scores", x_label = axis_label(metric), bars = bars }
end

--- The headline metric over training, with the other policies as levels.
---@param run run.Run
---@return plot.Chart?
local function learning_chart(run)
  local rows, metric, series = run:metrics(), run.config.metric, {}
  for _, source in ipairs { { "training", metric.name }, { "validation", "validation_" .. metric.name } } do
    local logged = tables.filter(rows, function(row) return math.type(row[source[2]]) end)
    series[#series + 1] = logged[1]
      and { name = source[1], x = tables.pluck(logged, "iteration"), y = tables.pluck(logged, source[2]) }
  end
  local levels = {}
  for _, entry in ipairs(verdict.ranking(run:results(), metric)) do
    levels[#levels + 1] = entry.role ~= "learned"
        and entry.value
        and #levels < 6
        and { name = entry.policy, y = entry.value }
      or nil
  end
  return series[1]
    and plot.lines {
      title = "Learning curve",
      x_label = "iteration",
      y_label = axis_label(metric),
      series = series,
      levels = levels,
    }
end

local SAFE_TAGS = { svg = true, title = true, rect = true, path = true, text = true }

--- Whether a picture holds only what `sojourn.plot` draws. A folder may come from anyone, and SVG can hold scripts.
---@param picture string
---@return boolean
local function is_plain(picture)
  local rest = picture:gsub("</?(%a+)([^<>]*)>", function(tag, attributes)
    local plain = SAFE_TAGS[tag] and attributes:gsub(' [%w-]+="[^"]*"', ""):find("^/?$")
    return plain and not attributes:lower():find(' on%a*="') and not attributes:lower():find("url%(") and "" or nil
  end)
  return not rest:find("<", 1, true) and not picture:lower():find(' style="')
end

---@param rows string[][] the first is the header
---@return string
local function html_table(rows)
  return '<div class="scroll"><table>\n'
    .. table.concat(tables.map(rows, function(row, index)
      local tag = index == 1 and "th" or "td"
      local cells = tables.map(row, function(cell) return ("<%s>%s</%s>"):format(tag, text.escape(cell), tag) end)
      return ("<tr%s>%s</tr>\n"):format(row[1] == "learned" and ' class="learned"' or "", table.concat(cells))
    end))
    .. "</table></div>"
end

---@param lines string[]
---@return string
local function paragraphs(lines)
  return table.concat(tables.map(lines, function(line) return "<p>" .. text.escape(line) .. "</p>" end), "\n")
end

---@param run run.Run
---@return string
local function figures(run)
  local folder, first = run:file("plots"), { "results.svg", "learning.svg" }
  local names = files.kind(folder) and files.list(folder) or {}
  local others = tables.filter(names, function(name) return name:find("%.svg$") and not tables.find(first, name) end)
  return table.concat(tables.map(tables.join(first, others), function(name)
    local picture = tables.find(names, name) and files.read(folder .. "/" .. name)
    return picture and is_plain(picture) and "<figure>" .. picture .. "</figure>\n" or ""
  end))
end

--- Draws the standard plots, and then the page with every plot in the folder.
---@param run run.Run
function report.write(run)
  local config, results = run.config, run:results()
  for name, draw in pairs(config.metric and { results = results_chart, learning = learning_chart } or {}) do
    local chart = draw(run)
    if chart then run:plot(name, chart) end
  end
  local settings = tables.map(tables.sorted_keys(config.options), function(name)
    local value = config.options[name]
    return { name, type(value) == "string" and value or text.show(value) }
  end)
  local title =
    text.escape(config.experiment .. (config.options.preset and ", " .. tostring(config.options.preset) or ""))
  files.write(
    run:file("report.html"),
    table.concat({
      '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
      '<meta name="viewport" content="width=device-width, initial-scale=1">',
      ("<title>%s</title>\n<style>\n%s\n</style>\n<h1>%s</h1>"):format(title, STYLE, title),
      '<div class="verdict">'
        .. paragraphs(results[1] and run:sentences() or { "There are no scores yet." })
        .. "</div>",
      results[1] and html_table(verdict.cells(results, config.metric)) .. "\n<p>Intervals are at 95%.</p>" or "",
      paragraphs(run:notes()),
      figures(run),
      "<h2>Options</h2>",
      html_table(tables.join({ { "option", "value" } }, settings)),
      ("<p>Sojourn %s</p>\n</html>\n"):format(text.escape(config.version)),
    }, "\n")
  )
end

return report
