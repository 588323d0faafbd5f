--- What a sweep has found so far. All of it comes from the files in its folder.
local Comparison = require "sojourn.compare.comparison"
local attempt = require "sojourn.core.attempt"
local class = require "sojourn.core.class"
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local folder = require "sojourn.folder.sweep"
local groups = require "sojourn.compare.groups"
local guards = require "sojourn.folder.guards"
local page = require "sojourn.report.page"
local records = require "sojourn.compare.records"
local tables = require "sojourn.core.tables"
local wording = require "sojourn.compare.wording"

local MOST_FAILURES_SHOWN = 5

--- A sweep's folder, as it was when it was opened. Printing it gives the table and the verdict.
---@public
---@class run.Sweep
---@field path string Where it is.
---@field comparison? run.Comparison The comparison of the runs, once any has a score.
---@field fresh? run.Comparison The comparison of the winner's runs on fresh seeds.
---@field winner? table The options of the best group, without a seed.
---@field failures { path: string, options: table, reason: string }[] The runs that failed, each with its reason.
---@field winning_run? integer The number of the winner's first run.
---@field package plan sweep.Plan
---@field package records compare.Record[]
---@field package fresh_records compare.Record[]
---@field package problem? string
---@field package varied string[]
---@overload fun(path: string): run.Sweep
local Sweep = class.define "run.Sweep"

--- Runs that cannot be ranked, such as those of envs with different metrics, still get their summary.
---@param runs compare.Record[]
---@param judging table
---@return run.Comparison?
---@return string? problem
local function compared(runs, judging)
  if not tables.filter(runs, function(record) return record.results[1] end)[1] then return nil end
  local made, outcome = attempt(function() return Comparison(runs, judging) end)
  if made then return outcome end
  return nil, ("The runs are not ranked: %s."):format((outcome:gsub("^.-compare: ", "")))
end

---@package
function Sweep:init(path)
  self.path, self.plan = path, folder.read(path)
  self.records = records.of_jobs(folder.jobs(path, self.plan))
  self.fresh_records = records.of_jobs(folder.fresh_jobs(path, self.plan))
  self.varied = groups.differing(self.plan.runs)
  self.failures = tables.filter(tables.join(self.records, self.fresh_records), function(run) return run.reason end)

  local judging = { metric = self.plan.judging.metric, direction = self.plan.judging.direction }
  judging.by = tables.filter(self.varied, function(key) return key ~= "seed" and key ~= "eval.seed" end)
  self.fresh = compared(self.fresh_records, judging)
  self.comparison, self.problem =
    compared(self.records, tables.merge(judging, { reference = self.plan.judging.reference }))
  local best = self.comparison and self.comparison.groups[1]
  self.winning_run = best and best.mean and tables.find(self.records, best.runs[1]) or nil
  self.winner = self.winning_run and tables.merge(self.plan.runs[self.winning_run])
  if self.winner then self.winner.seed = nil end
  if self.winning_run ~= self.plan.winner then self.fresh = nil end
end

---@package
---@param runs compare.Record[]
---@return table[] rows
---@return string[] columns
function Sweep:rows_of(runs)
  local keys = tables.filter(self.varied, function(key) return key ~= "seed" end)
  return records.summary(runs, keys, self.comparison and self.comparison.metric, "learned")
end

--- The rows of `summary.csv`: one for each run and metric.
---@return table[]
function Sweep:summary() return (self:rows_of(self.records)) end

---@package
---@return string[]
function Sweep:sentences()
  local counts = { finished = 0, failed = 0, unfinished = 0 }
  for _, record in ipairs(self.records) do
    counts[record.state] = counts[record.state] + 1
  end
  local state = counts.finished < #self.records
    and ("Of %d runs, %d finished, %d failed and %d are still to do."):format(
      #self.records,
      counts.finished,
      counts.failed,
      counts.unfinished
    )
  local comparison, fresh = self.comparison, self.fresh and self.fresh.groups[1]
  if not comparison then return tables.join({ state or nil }, { self.problem or "There are no scores to compare." }) end
  if not fresh then return tables.join({ state or nil }, wording.verdict(comparison)) end
  return tables.join({ state or nil }, wording.ranking(comparison), wording.fresh(fresh, comparison.metric))
end

--- Which options won, and how they do on fresh seeds, in words.
---@return string
function Sweep:verdict() return table.concat(self:sentences(), "\n") end

---@package
---@return string[]
function Sweep:failure_lines()
  return tables.map(
    self.failures,
    function(failure)
      return ("%s (%s): %s"):format(failure.path, groups.name_of(failure.options, self.varied), failure.reason)
    end
  )
end

--- Reads the folder again, and writes `summary.csv`, the tables, the plots and `report.html`.
function Sweep:report()
  local _ <close> = guards.take_turn_to_report(self.path)
  self:init(self.path)
  local rows, columns = self:rows_of(self.records)
  csv.write(self.path .. "/summary.csv", rows, { columns = columns })
  if self.fresh_records[1] then
    files.make_folder(self.path .. "/fresh")
    csv.write(self.path .. "/fresh/summary.csv", self:rows_of(self.fresh_records), { columns = columns })
  end
  local parts = self.comparison and self.comparison:write_parts(self.path) or {}
  if self.failures[1] then
    parts = tables.join(parts, { page.heading("Failed runs"), page.paragraphs(self:failure_lines()) })
  end
  page.write(self.path .. "/report.html", "Sweep of " .. self.plan.name, self:sentences(), parts)
end

---@package
function Sweep:__tostring()
  local failures = self:failure_lines()
  local more = #failures > MOST_FAILURES_SHOWN
    and ("and %d more in report.html"):format(#failures - MOST_FAILURES_SHOWN)
  local parts = {
    self.comparison and self.comparison:overview() or "",
    table.concat(tables.join(table.move(failures, 1, MOST_FAILURES_SHOWN, 1, {}), { more or nil }), "\n"),
    self:verdict(),
    "sweep folder: " .. self.path,
  }
  return table.concat(tables.filter(parts, function(part) return part ~= "" end), "\n\n")
end

return Sweep
