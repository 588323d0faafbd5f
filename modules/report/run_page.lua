--- A run's `report.html`, drawn from the files of its folder, even while it trains.
local charts = require "sojourn.report.run_charts"
local files = require "sojourn.core.files"
local limits = require "sojourn.stats.limits"
local page = require "sojourn.report.page"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local report = {}

local MOST_COLUMNS = 6

--- The parts of the page that hold plots, each with the patterns of their names. The last takes all that are left.
local SECTIONS = {
  { "scores", "^results$", "^differences$", "^limit_", "^what_if_" },
  { "tree", "^tree$", "^tree_sizes$" },
  { "policy", "^actions$", "^departures$", "^policy" },
  { "day", "^day_" },
  { "training", "^learning$" },
  { "others", "" },
}

--- The pictures in the folder, by section.
---@param run run.Run
---@return table<string, string>
local function figures(run)
  local folder, placed, by_section = run:file("plots"), {}, {}
  for _, section in ipairs(SECTIONS) do
    local own = {}
    for _, pattern in ipairs { table.unpack(section, 2) } do
      for _, file in ipairs(files.kind(folder) and files.list(folder) or {}) do
        local name = file:match("^(.*)%.svg$")
        if name and name:find(pattern) and not placed[name] then
          own[#own + 1], placed[name] = page.figure(files.read(folder .. "/" .. file)), true
        end
      end
    end
    by_section[section[1]] = table.concat(own, "\n")
  end
  return by_section
end

--- The table of scores, in parts that each fit the page.
---@param cells string[][]
---@return string
local function scores_table(cells)
  if cells[1][1] ~= "policy" then return page.table(cells) end
  local parts, fixed = {}, cells[1][3] == "limits" and 3 or 2
  for first = fixed + 1, #cells[1], MOST_COLUMNS - fixed do
    local rows = tables.map(cells, function(row)
      local own = table.move(row, first, first + MOST_COLUMNS - fixed - 1, 1, {})
      return table.concat(own) ~= "" and tables.join(table.move(row, 1, fixed, 1, {}), own) or {}
    end)
    local shown = page.table(tables.filter(rows, next), function(row) return row[2] == "learned" end)
    parts[#parts + 1] = parts[1] and page.folded(table.concat(rows[1], ", ", fixed + 1), shown) or shown
  end
  return table.concat(parts, "\n")
end

--- What stands in place of the verdict while a run has not been scored, or has trained on since.
---@param run run.Run
---@param columns table<string, number[]>
---@param scored boolean
---@return string[]
local function state_of(run, columns, scored)
  local planned, metric = run.config.command == "run" and run.config.options.iterations, run.config.metric
  local done = columns.iteration and columns.iteration[#columns.iteration] or 0
  local is_under_way = math.type(planned) and done < planned and done ~= run.config.ended_at
  if not is_under_way then return { not scored and "There are no scores." or nil } end
  local latest = metric and charts.series(columns, "iteration", metric.name)
  return {
    ("This run is at iteration %s of %s. %s"):format(
      done,
      planned,
      scored and "The scores are from before it was lengthened." or "It is scored when it ends."
    ),
    latest and ("Its latest %s in training is %s."):format(metric.name, text.rounded(latest.y[#latest.y])) or nil,
  }
end

---@param run run.Run
---@param columns table<string, number[]>
local function draw_standard_plots(run, columns)
  local results, metric = run:results(), run.config.metric
  local drawn = {
    results = charts.results(results, metric),
    differences = charts.differences(results, run:comparisons(), metric),
    learning = charts.learning(columns, results, metric),
  }
  for _, limit in ipairs(limits.of(metric)) do
    drawn[("limit_%s_%s"):format(limit.side, limit.metric:gsub("[^%w_]", "_"))] =
      charts.trade_off(results, metric, limit)
  end
  for name, chart in pairs(drawn) do
    run:plot(name, chart)
  end
end

--- A heading and its parts, or nothing if those are empty.
---@param title string
---@param ... string
---@return string
local function section(title, ...)
  local body = table.concat({ ... }, "\n")
  return body:find("%S") and page.heading(title) .. "\n" .. body or ""
end

--- Draws the standard plots, and then the page with every plot in the folder.
---@param run run.Run
---@param columns table<string, number[]> of `metrics.csv`
function report.write(run, columns)
  local config, cells = run.config, run:cells()
  if config.metric then draw_standard_plots(run, columns) end
  local pictures, words, rule = figures(run), run:text_of("tree.txt"), run:text_of("tree.lua")
  local problem = config.options.preset or type(config.options.env) == "string" and config.options.env
  local reading = "All policies met the same test inputs, which played no part in training. Intervals are at 95%."
  local legend = "These show the observations that tell most about the action. Grey cells were never visited."
  page.write(
    run:file("report.html"),
    config.experiment .. (problem and ", " .. select(2, files.split(tostring(problem))) or ""),
    tables.join(state_of(run, columns, cells ~= nil), cells and run:sentences() or {}),
    {
      section("Scores", cells and scores_table(cells) .. page.caption(reading) or "", pictures.scores),
      section(
        "A rule that one can read",
        words and page.verbatim(words) or "",
        pictures.tree,
        words and rule and page.folded("The same in Lua, to paste into the env", page.verbatim(rule)) or ""
      ),
      section("What the policy does", run:text_of("plots/actions.svg") and page.caption(legend) or "", pictures.policy),
      section("The day", pictures.day),
      section("Training", pictures.training),
      section("The system", pictures.others),
      section("Notes", page.list(run:notes())),
      page.folded("Options", page.options(config.options)),
    }
  )
end

return report
