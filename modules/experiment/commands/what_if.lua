--- `sojourn eval` with several values for some options.
local Instance = require "sojourn.experiment.instance"
local WhatIf = require("sojourn.run.what_if").WhatIf
local attempt = require "sojourn.core.attempt"
local axes = require "sojourn.sweep.axes"
local csv = require "sojourn.csv"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local groups = require "sojourn.compare.groups"
local limits = require "sojourn.scoring.limits"
local settings = require "sojourn.experiment.settings"
local tables = require "sojourn.core.tables"
local verdict = require "sojourn.scoring.verdict"

local what_if = {}

--- The options that have been given several values.
---@param source run.Run
---@param changes table
---@return table<string, any[]>
function what_if.varied(source, changes)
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
function what_if.run(source, varied, with)
  local points = WhatIf(varied)
  for _, point in ipairs(points.points) do -- so that a bad value is refused before any work
    with(point, function(instance)
      if instance.experiment.options["eval.export_episodes"] then fail("eval: export_episodes needs one value of each option") end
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
    files.write(folder:file("notes.txt"), table.concat(points:lines(function(scores) return scores.notes end), "\n") .. "\n")
    local metric = folder.config.metric
    for _, key in ipairs(points.keys) do
      for index, name in ipairs(tables.join({ metric.name }, tables.distinct(tables.pluck(limits.of(metric), "metric")))) do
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

return what_if
