--- A report's pictures of what a policy does, beside the best rule and the optimum, and where it departs from the rule.
local attempt = require "sojourn.core.attempt"
local bins = require "sojourn.explain.bins"
local plot = require "sojourn.plot"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local verdict = require "sojourn.scoring.verdict"
local visits = require "sojourn.explain.visits"

local portrait = {}

--- The decisions that are drawn: fewer for a wide observation, so as to look at no more than so many numbers.
local DECISIONS, FEWEST_DECISIONS, NUMBERS = 12000, 500, 3e5

--- With more actions than there are colors, an action is drawn as its number.
local MOST_COLORS = 12

--- Real actions are the same if they differ by less than this share of their range.
local CLOSE = 0.05

--- The one group of choices, or the one real number, that the pictures are about.
---@class explain.Part
---@field index integer
---@field title string Empty if there is no other.
---@field choices? string[] The names of its choices.
---@field range? number That of a real number.

--- A policy's actions in that part, and the states in which it took them.
---@alias explain.Panel { name: string, observations: Tensor, actions: Tensor }

---@param env envs.Env
---@return explain.Part[]
local function parts_of(env)
  local spaces, names, before = env.spaces, env:names(), 0
  if spaces.low then
    return tables.map(
      spaces.low,
      function(low, index)
        return { index = index, title = spaces.low[2] and names.actions[index] or "", range = spaces.high[index] - low }
      end
    )
  end
  return tables.map(visits.group_sizes(spaces), function(size, index)
    before = before + size
    local choices = table.move(names.actions, before - size + 1, before, 1, {})
    return { index = index, title = names.groups and names.groups[2] and names.groups[index] or "", choices = choices }
  end)
end

--- Actions as labels from 0.
---@param part explain.Part
---@param actions Tensor
---@return Tensor
local function labels_of(part, actions)
  if part.choices then return actions:to("int64") end
  local axis = bins.axis(actions, 1)
  return axis and bins.of(axis, actions) // 2 or tensor.zeros(#actions, "int64")
end

--- Whether the second policy would have done otherwise, at each decision.
---@param part explain.Part
---@param seen explain.Visits
---@return Tensor
local function departures_in(part, seen)
  local gaps = (seen.actions[1] - (seen.actions[2] or seen.actions[1])):select(2, part.index):abs()
  return gaps:gt(CLOSE * (part.range or 0))
end

--- The part in which the policy departs most from the rule or, failing that, varies most.
---@param env envs.Env
---@param seen explain.Visits
---@return explain.Part
local function telling_part(env, seen)
  local best, most = nil, -1
  for _, part in ipairs(parts_of(env)) do
    local variety = bins.doubt({}, seen.observations, labels_of(part, seen.actions[1]:select(2, part.index)))
    local interest = departures_in(part, seen):sum():item() + variety / (10 * #seen.observations)
    if interest > most then
      best, most = part, interest
    end
  end
  return assert(best)
end

--- The mean of some amounts in each cell; NaN in one that is empty.
---@return Tensor
local function means_of(axes, observations, amounts)
  local cells, count = bins.cells(axes, observations)
  return bins.sums(cells, count, amounts) / bins.sums(cells, count)
end

--- The usual action in each cell: the commonest choice, or the mean of a real number.
---@param axes explain.Axis[]
---@param panel explain.Panel
---@param part explain.Part
---@return Tensor
local function usual_actions(axes, panel, part)
  if not part.choices then return means_of(axes, panel.observations, panel.actions) end
  local cells, count = bins.cells(axes, panel.observations)
  local kinds = #part.choices + 1
  local counts = bins.sums(cells * kinds + panel.actions:to("int64"), count * kinds):reshape(count, kinds)
  counts = counts:narrow(2, 2, kinds - 1) -- without the 0 of a group in which nothing is legal
  return tensor.where(counts:sum(2):gt(0), counts:argmax(2):to("float64"), 0 / 0)
end

--- The options of a heat map of some layers, each with a value for each cell. Over one observation they are its rows.
---@param axes explain.Axis[]
---@param names string[] of the observations
---@param layers Tensor[]
---@param headings string[]
---@return table
local function map_of(axes, names, layers, headings)
  local function ticks_of(axis)
    local middles = tensor.range(0, axis.count - 1):to("float64") * axis.width + axis.first
    return tables.map(middles:totable(), function(middle) return tonumber(text.rounded(middle, 3)) end)
  end
  local across, up = axes[1], axes[2]
  local map = { x_label = names[across.column], x_ticks = ticks_of(across) }
  if not up then return tables.merge(map, { values = tensor.stack(layers), y_ticks = headings }) end
  return tables.merge(map, {
    values = tensor.cat(tables.map(layers, function(layer) return layer:reshape(up.count, across.count) end), 2),
    panels = layers[2] and headings,
    y_label = names[up.column],
    y_ticks = ticks_of(up),
    origin = "bottom",
  })
end

---@param axes explain.Axis[]
---@param names string[]
---@param panels explain.Panel[]
---@param part explain.Part
---@return plot.Chart
local function actions_chart(axes, names, panels, part)
  local layers = tables.map(panels, function(panel) return usual_actions(axes, panel, part) end)
  local map = map_of(axes, names, layers, tables.pluck(panels, "name"))
  map.title = "The usual action" .. (part.title ~= "" and " for " .. part.title or "")
  map.value_label = part.choices and "the action's number" or "action"
  local used = tables.distinct(tables.filter(map.values:flatten():totable(), function(value) return value == value end))
  if part.choices and #used <= MOST_COLORS then
    local numbers = map.values
    for position, action in ipairs(used) do
      map.values = tensor.where(numbers:eq(action), position, map.values)
    end
    map.categories = tables.map(used, function(action) return part.choices[action] end)
  end
  return plot.heatmap(map)
end

--- How often the policy departs from the rule, and how it does so most often.
---@param part explain.Part
---@param seen explain.Visits
---@param subject string
---@param rule string
---@return string
local function departure_note(part, seen, subject, rule)
  local departs, total = departures_in(part, seen), #seen.observations
  local function percent(count) return text.rounded(100 * count / total, 2) end
  local count, within = departs:sum():item(), part.title ~= "" and " for " .. part.title or ""
  if count == 0 then return ("%s acts as %s does in all of %d sampled decisions."):format(subject, rule, total) end
  local note = ("%s departs from %s in %s%% of its decisions%s."):format(subject, rule, percent(count), within)
  if not part.choices then return note end
  local kinds = #part.choices + 1
  local moves = (seen.actions[1] * kinds + seen.actions[2]):select(2, part.index):to("int64")
  local counts = bins.sums(moves, kinds * kinds, departs)
  local commonest = counts:argmax():item() - 1
  return ("%s Most often, in %s%%, it chooses %s where the rule chooses %s."):format(
    note,
    percent(counts[commonest + 1]),
    text.show(part.choices[commonest // kinds] or "nothing"),
    text.show(part.choices[commonest % kinds] or "nothing")
  )
end

--- The entrants to draw. The first is the learned policy or else the optimum, or else the best rule.
---@param trial run.Trial
---@return run.Entrant? subject
---@return run.Entrant? rule
---@return run.Entrant? optimum
local function cast_of(trial)
  local function first(wanted) return tables.filter(trial.entrants, wanted)[1] end
  local ranked = verdict.ranking(trial.scores:results(), trial.scores.metric)
  local best = tables.filter(ranked, function(entry) return entry.role == "baseline" and entry.value end)[1] or {}
  local rule = first(function(entrant) return entrant.name == best.policy end)
  local optimum = first(function(entrant) return entrant.is_optimum end)
    or first(function(entrant) return entrant.role == "bound" and entrant.name == "optimal" end)
  local learned = first(function(entrant) return entrant.name == "learned" end)
  if learned then return learned, rule, optimum end
  if optimum then return optimum, rule end
  return rule
end

---@param trial run.Trial
---@return table<string, plot.Chart>? charts by name
local function charts_of(trial)
  local env, subject, rule, optimum = trial.env, cast_of(trial)
  local names = env:names().observations
  local tested = subject and subject.estimate.steps or DECISIONS -- a small test gets a small picture
  local wanted = math.max(FEWEST_DECISIONS, math.min(DECISIONS, math.floor(NUMBERS / #names), tested))
  local seen = subject and visits.collect(env, { subject, rule }, wanted)
  if not (subject and seen) then return end
  local part = telling_part(env, seen)
  local function panel_of(entrant, states, index)
    return {
      name = entrant.name,
      observations = states.observations,
      actions = states.actions[index]:select(2, part.index),
    }
  end
  local panels = { panel_of(subject, seen, 1), rule and panel_of(rule, seen, 2) }
  -- An optimum may be a plan for its own path, so it is drawn on the states that it comes to itself.
  local optimal = optimum and visits.collect(env, { optimum }, wanted)
  panels[#panels + 1] = optimal and panel_of(optimum, optimal, 1)

  local departs = departures_in(part, seen)
  if rule then
    local who = subject.name == "learned" and "The learned policy" or "The optimal policy"
    trial.scores:note("%s", departure_note(part, seen, who, rule.name))
  end
  local axes = bins.telling(seen.observations, labels_of(part, panels[1].actions) * 2 + departs:to("int64"))
  if not axes[1] then
    return trial.scores:note "There is no picture of the policy, as what it observes never changes."
  end
  local charts = { actions = actions_chart(axes, names, panels, part) }
  if not (rule and departs:any():item()) then return charts end
  local map = map_of(axes, names, { means_of(axes, seen.observations, departs) }, { subject.name })
  map.title, map.value_label = ("Where it departs from %s"):format(rule.name), "share of decisions"
  charts.departures = plot.heatmap(tables.merge(map, { low = 0, high = 1 }))
  return charts
end

--- Adds the pictures to a run, and a note to the scores. A rule may not have been written for the states of another
--- policy, and that must not cost the run its results.
---@param trial run.Trial whose policies have been scored
---@param run run.Run
function portrait.draw(trial, run)
  local drawn, outcome = attempt(charts_of, trial)
  if not drawn then return trial.scores:note("There is no picture of the policy: %s", outcome) end
  for name, chart in pairs(outcome or {}) do
    run:plot(name, chart)
  end
end

return portrait
