--- Finding runs, and reading what a comparison needs of each.
local configs = require "sojourn.folder.config"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local limits = require "sojourn.stats.limits"
local page = require "sojourn.report.page"
local sweeps = require "sojourn.folder.sweep"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local verdict = require "sojourn.scoring.verdict"

---@class compare.Record
---@field path string
---@field options table with `experiment` and `weights`
---@field given table the options that the user gave
---@field digests table<string, string>
---@field metric? run.Metric.options
---@field results run.Result[]
---@field state "finished"|"failed"|"unfinished"
---@field reason? string why it failed

local records = {}

--- The `eval.` options that do not stand in for one of the env's.
local OF_THE_RUN = { checkpoint = true, episodes = true, export_episodes = true, greedy = true }

--- The options of a folder, spelled so that equal runs have equal ones, whichever command made them.
---@param config table
---@return table
local function options_of(config)
  local options = tables.merge({ experiment = config.experiment, weights = config.weights }, config.options)
  if config.command == "eval" and config.weights then
    -- Its weights are a checkpoint of the run that it scores. What counts is which one, and where that run started.
    local source, checkpoint = config.weights:match("^(.*)/checkpoints/([^/]*)%.safetensors$")
    options["eval.checkpoint"] = checkpoint and (tonumber(checkpoint) or checkpoint) or options["eval.checkpoint"]
    options.weights = source and files.kind(source .. "/config.json") and configs.read(source).weights or nil
  end
  for key, value in pairs(config.options) do
    local name = key:match("^eval%.(.*)")
    local is_of_env = name and config.env and not OF_THE_RUN[name]
    if is_of_env and (tables.equal(value, options[name]) or tables.equal(value, options["env." .. name])) then
      options[key] = nil -- it is scored as it was trained
    end
  end
  return options
end

---@param path string
---@return compare.Record
local function read(path)
  local run = folders.open(path)
  local config, results = run.config, run:results()
  return {
    path = run.path,
    options = options_of(config),
    given = config.given or {},
    digests = config.digests or {},
    metric = config.metric,
    results = results,
    state = results[1] and "finished" or "unfinished",
  }
end

--- The record of a sweep's job, which may have no folder yet.
---@param task sweep.Job
---@return compare.Record
local function of_job(task)
  local state, reason = sweeps.state_of(task)
  local record = files.kind(task.out .. "/config.json") and read(task.out)
    or { path = task.out, options = tables.merge(task.options), digests = {} }
  record.given, record.options.config = task.options, task.options.config
  record.results, record.state, record.reason = state == "finished" and record.results or {}, state, reason
  return record
end

--- The records of a sweep's jobs, with the options as the sweep spells them.
---@param tasks sweep.Job[]
---@return compare.Record[]
function records.of_jobs(tasks)
  return tables.map(tasks, function(task)
    local record = of_job(task)
    record.options = tables.merge(record.options, task.options)
    return record
  end)
end

--- The runs and sweeps at or under some folders, each once. What `eval` and `task` made inside a run counts only if
--- it is named, and so do the fresh seeds of a sweep.
---@param paths string[]
---@return compare.Record[]
function records.find(paths)
  local found, seen = {}, {}
  local function add(record)
    local absolute = files.kind(record.path) and files.absolute(record.path) or record.path
    found[#found + 1], seen[absolute] = not seen[absolute] and record or nil, true
    return true
  end
  local function search(path, above)
    if files.kind(path .. "/config.json") then return add(read(path)) end
    if sweeps.is_sweep(path) then
      return tables.map(tables.map(sweeps.jobs(path, sweeps.read(path)), of_job), add)[1]
    end
    local absolute, any = files.absolute(path), false
    for _, name in ipairs(not above[absolute] and files.list(path) or {}) do
      local inner = path .. "/" .. name
      any = files.kind(inner) == "folder" and search(inner, tables.merge(above, { [absolute] = true })) or any
    end
    return any
  end
  for _, path in ipairs(paths) do
    if files.kind(path) ~= "folder" then fail("compare: %s is not a folder", path) end
    if not search(path:match("^(.-[^/])/*$") or path, {}) then fail("compare: there is no run in %s", path) end
  end
  return found
end

---@param runs compare.Record[]
---@param field fun(record: compare.Record): string[]
---@return string[] # all that any run has, sorted
function records.gathered(runs, field) return tables.distinct(tables.join(table.unpack(tables.map(runs, field)))) end

--- Fails unless some run has that name among those that `field` gives.
---@param runs compare.Record[]
---@param what string
---@param name string
---@param field fun(record: compare.Record): string[]
function records.expect(runs, what, name, field)
  local known = records.gathered(runs, field)
  if not tables.find(known, name) then
    fail("compare: no run has the %s %s; %s", what, text.show(name), text.suggest(name, known))
  end
end

--- The headline figure of each policy in a run: the exact one where there is one.
---@param record compare.Record
---@param metric run.Metric.options
---@return table<string, run.Result>
function records.scores(record, metric)
  local scores = {}
  for _, row in ipairs(record.results) do
    local counts = row.metric == metric.exact or row.metric == metric.name and not scores[row.policy]
    if counts then scores[row.policy] = row end
  end
  return scores
end

--- The limits that a run is held to: its own, and over them those that the comparison was given.
---@param record compare.Record
---@param metric run.Metric.options
---@return run.Metric.options
function records.limited(record, metric) return limits.added(metric, record.metric) end

--- The baseline with the best figure in a run, among those that keep its limits.
---@param record compare.Record
---@param metric run.Metric.options
---@return string?
local function best_baseline(record, metric)
  local ranked = verdict.ranking(record.results, records.limited(record, metric))
  local best = tables.filter(ranked, function(entry) return entry.role == "baseline" and entry.value end)[1]
  return best and best.policy
end

--- An option as a column of a CSV file. One that is named like another column gets "option." before it.
---@param key string
---@param taken string[]
---@return string
function records.column_of(key, taken) return tables.find(taken, key) and "option." .. key or key end

---@param value any
---@return any
function records.cell_of(value) return type(value) == "table" and page.spelled(value) or value end

local FIGURES = { "metric", "value", "low", "high", "n", "status", "baseline", "baseline_value" }

--- A row for each run and metric of one policy, beside the run's best baseline. A run with no score has one row.
---@param runs compare.Record[]
---@param keys string[] the options to include
---@param metric? run.Metric.options
---@param policy string
---@return table[] rows
---@return string[] columns
function records.summary(runs, keys, metric, policy)
  local rows, taken = {}, tables.join({ "run" }, FIGURES)
  local columns = tables.map(keys, function(key) return records.column_of(key, taken) end)
  for _, record in ipairs(runs) do
    local common, theirs = { run = record.path, seed = record.options.seed }, {}
    for index, key in ipairs(keys) do
      common[columns[index]] = records.cell_of(record.options[key])
    end
    local headline = metric or record.metric
    common.baseline = headline and best_baseline(record, headline)
    for _, row in ipairs(record.results) do
      if row.policy == common.baseline then theirs[row.metric] = row.value end
    end
    local own = tables.filter(record.results, function(row) return row.policy == policy end)
    for _, row in ipairs(own[1] and own or { { metric = headline and headline.name, status = record.state } }) do
      local line = tables.merge(row, { baseline_value = theirs[row.metric or false] })
      line.policy, line.role = nil, nil
      rows[#rows + 1] = tables.merge(line, common)
    end
  end
  return rows, tables.join({ "run" }, columns, { "seed" }, FIGURES)
end

return records
