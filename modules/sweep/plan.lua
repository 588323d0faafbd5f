--- From a sweep's options to the options of each run. Planning starts nothing and writes nothing.
local Instance = require "sojourn.experiment.instance"
local attempt = require "sojourn.core.attempt"
local axes = require "sojourn.sweep.axes"
local configs = require "sojourn.folder.config"
local definitions = require "sojourn.experiment.definition"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local options = require "sojourn.core.options"
local page = require "sojourn.report.page"
local random = require "sojourn.random"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"

local plan = {}

--- Checks the options of one run, and returns them as JSON can hold them, with the seed that they come to.
---@param definition run.Experiment
---@param given table
---@return table
local function checked(definition, given)
  local own = tables.merge(given)
  local sources = options.take(own, settings.SOURCES, definition.declaration.name)
  Instance.weights_path(sources)
  local values, read = settings.resolve(definition, Instance.starting_options(definition, own, sources.config))
  for _, name in ipairs { "config", "weights" } do
    sources[name] = sources[name] and files.absolute(sources[name])
  end
  for key, value in pairs(read) do
    if configs.plain(value) == nil then
      fail("sweep: %s is not plain data, so no other process can be given it", key)
    end
  end
  return configs.plain(tables.merge(read, sources, { seed = values.seed }))
end

--- The axis of each option. Those that decide which others exist come first, and the others are read beside their
--- first values.
---@param definition run.Experiment
---@param given table
---@return table<string, sweep.Axis>
local function axes_of(definition, given)
  local found, context = {}, {}
  for _, key in ipairs(tables.join({ "config", "env" }, tables.sorted_keys(given))) do
    local function accepts(value) return (attempt(checked, definition, tables.merge(context, { [key] = value }))) end
    if given[key] ~= nil and not found[key] then
      local axis = axes.read(given[key], accepts, ("sweep: %s"):format(key))
      found[key] = axis
      if key == "config" or key == "env" then
        context[key] = axis.draw and axis.draw(random.new(1)) or axis.values[1]
      end
    end
  end
  return found
end

--- The drawn options of each trial. More trials leave the earlier ones as they were, and so does another option.
---@param by_key table<string, sweep.Axis>
---@param search { trials: integer?, search_seed: integer }
---@return table[]
local function trials_of(by_key, search)
  local drawn = tables.filter(tables.sorted_keys(by_key), function(key) return by_key[key].draw end)
  if drawn[1] and not search.trials then
    fail("sweep: %s is drawn at random; say how often, with trials=N", drawn[1])
  end
  if search.trials and not drawn[1] then
    fail("sweep: trials counts random draws, such as those of lr=log_uniform:1e-4..1e-2, and there are none")
  end
  local trials = {}
  for trial = 1, math.min(search.trials or 1, axes.MOST_RUNS + 1) do
    trials[trial] = {}
    for _, key in ipairs(drawn) do
      trials[trial][key] = by_key[key].draw(random.new(search.search_seed, "sweep", key, trial))
    end
  end
  return trials
end

--- Where another process finds an experiment.
---@param definition run.Experiment
---@return string
function plan.locate(definition)
  local declaration = definition.declaration
  local ships = tables.find(definitions.list(), declaration.name) and definitions.find(declaration.name) == definition
  return ships and declaration.name
    or declaration.path
    or fail("sweep: each run has its own process, so %s must be in a Lua file; name that file", declaration.name)
end

--- The options of every run, each checked. The seed changes slowest, so a sweep that is cut short has tried all else.
---@param definition run.Experiment
---@param given table
---@param search { trials: integer?, search_seed: integer }
---@return table[]
function plan.runs(definition, given, search)
  local by_key = axes_of(definition, given)
  local keys = tables.filter(tables.sorted_keys(by_key), function(key) return key ~= "seed" end)
  local combinations = trials_of(by_key, search)
  for _, key in ipairs(tables.join(keys, { "seed" })) do
    local values, crossed = by_key[key] and by_key[key].values, {}
    if #combinations * #(values or { 1 }) > axes.MOST_RUNS then fail("sweep: that is over %d runs", axes.MOST_RUNS) end
    for _, value in ipairs(values or {}) do
      for _, combination in ipairs(combinations) do
        crossed[#crossed + 1] = tables.merge(combination, { [key] = value })
      end
    end
    combinations = values and crossed or combinations
  end

  local runs, seen = {}, {}
  for _, combination in ipairs(combinations) do
    local values = checked(definition, combination)
    local spelled = page.spelled(values)
    if seen[spelled] and not search.trials then
      fail("sweep: two runs would be the same, %s; a list as one value is written [64,64]", spelled)
    end
    runs[#runs + 1], seen[spelled] = not seen[spelled] and values or nil, true
  end
  return runs
end

return plan
