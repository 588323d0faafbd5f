--- `sojourn eval`: scoring saved weights, under one set of options or under several values of some.
local Instance = require "sojourn.experiment.instance"
local WhatIf = require("sojourn.sweep.what_if").WhatIf
local attempt = require "sojourn.core.attempt"
local axes = require "sojourn.sweep.axes"
local csv = require "sojourn.csv"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local groups = require "sojourn.compare.groups"
local limits = require "sojourn.stats.limits"
local saved = require "sojourn.experiment.saved"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"
local verdict = require "sojourn.scoring.verdict"

---@class sojourn.run
local run = {}

--- The options that have been given several values.
---@param source run.Run
---@param changes table
---@return table<string, any[]>
local function varied_in(source, changes)
  local varied, stored = {}, source.config.options
  for key, given in pairs(changes) do
    local name = key:gsub("^eval%.", ""):gsub("^env%.", "")
    local function read(value)
      local values = tables.merge(Instance.options_of(source), { ["eval." .. name] = value })
      return settings.resolve(Instance.definition_of(source), values)["eval." .. name]
    end
    local function accepts(value) return (attempt(read, value)) end
    local is_one, value = false, nil
    if type(given) == "string" and given:find(",") then
      is_one, value = attempt(read, given)
    end
    -- A list is one value; and so is text with commas, for an option that had them in training.
    local had_commas = tostring(stored[name] or stored["env." .. name]):find(",")
    if not (is_one and (type(value) == "table" or had_commas)) then
      local axis = axes.read(given, accepts, "eval: " .. key)
      if not axis.values or axis.values[2] then varied[key] = axis.values or given end
    end
  end
  return varied
end

--- The verdict at one point, without the sentences that only repeat its table.
---@param scores run.Scoreboard
---@return string[]
local function answer_of(scores)
  local sentences = verdict.sentences(scores:results(), scores:comparisons(), scores.metric)
  return table.move(sentences, 1, 1 + #limits.of(scores.metric), 1, {})
end

---@param source run.Run
---@param varied table<string, any[]>
---@param with fun(changes: table, use: fun(instance: experiment.Instance, policy: any): any): any
---@return run.Run
local function evaluate_each(source, varied, with)
  local points = WhatIf(varied)
  for _, point in ipairs(points.points) do -- so that a bad value is refused before any work
    with(point, function(instance)
      if instance.experiment.options["eval.export_episodes"] then
        fail("eval: export_episodes needs one value of each option")
      end
    end)
  end
  return with(points.points[1], function(first)
    local folder = first.run
    folder.config.varied = varied
    first:begin(source.path, "eval")
    points:score(function(point)
      folder:say("scoring at %s", groups.name_of(point, points.keys))
      return with(point, function(instance, policy)
        local scores = instance:scoreboard()
        instance.run.path, instance.run.quiet, scores.defaults.run = folder.path, true, nil
        instance:score(scores, policy)
        scores.notes, scores.trial = tables.join(instance:remarks_made(), scores.notes, scores:doubts()), nil
        folder.config.metric = scores.metric
        return scores
      end)
    end)

    local rows, columns = points:rows()
    csv.write(folder:file("what_if.csv"), rows, { columns = columns })
    files.write(
      folder:file("notes.txt"),
      table.concat(points:lines(function(scores) return scores.notes end), "\n") .. "\n"
    )
    local metric = folder.config.metric
    for _, key in ipairs(points.keys) do
      for index, name in
        ipairs(tables.join({ metric.name }, tables.distinct(tables.pluck(limits.of(metric), "metric"))))
      do
        local stem = ("what_if_%s%s"):format(key, index > 1 and "_" .. name or ""):gsub("[^%w_]", "_")
        folder:plot(stem, points:chart(key, { metric = name }))
      end
    end
    local caveats = tables.join({ "This covers one training seed." }, points:lines(verdict.caveats))
    folder.config.scored = { opening = points:lines(answer_of), caveats = caveats, cells = points:cells() }
    folder:save_config()
    folder:report()
    return folder
  end)
end

--- Scores saved weights beside the baselines, into a new folder within the run. An option with several values, as a
--- sweep takes them, has it score each combination, with the rules tuned again, and write `what_if.csv`.
---@param path Path
---@param given? table `checkpoint`, and options for scoring, which need no `eval.` before them here
---@return run.Run
function run.evaluate(path, given)
  local source, changes, controls, checkpoint = saved.open(path, given, "eval")
  local function with(more, use)
    return saved.with_weights(source, tables.merge(changes, more), controls, checkpoint, "eval", use)
  end
  local varied = varied_in(source, changes)
  if next(varied) then return evaluate_each(source, varied, with) end
  return with({}, function(instance, policy)
    instance:begin(source.path, "eval")
    instance:conclude(policy)
    return instance.run
  end)
end

return run
