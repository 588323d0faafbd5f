--- How policies on a service system are scored: by episodes, whose halves show whether the jobs have settled.
local day = require "sojourn.envs.service.day"
local doubts = require "sojourn.scoring.doubts"
local metrics = require "sojourn.envs.service.metrics"
local stats = require "sojourn.stats"
local systems = require "sojourn.envs.service.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local trace_parts = require "sojourn.envs.trace_parts"
local verdict = require "sojourn.scoring.verdict"

--- Jobs that pile up at a steady pace are twice as many in the second half, and those of a critical load 1.4 times.
local GROWING = 1.5

--- Growth is confirmed on a few episodes that are so many times as long; and an overflow with so many times the room.
local FEW_EPISODES, LONGER, ROOMIER = 4, 8, 8

---@type envs.Scoring.options
local hooks = { steady = false, without_learning = trace_parts.without_learning }

function hooks.prepare(trial)
  local model, scores = trial.env.model, trial.scores
  if model.sections > 0 then
    trial.episodes, trial.is_whole = model.sections, true
  end
  if trial.env.options.purpose ~= "test" then return end
  scores:note("%s", model.system.summary)
  local trace = model.system.trace
  if model.system.period and not trace then
    local peak, time = systems.peak(model.system, trial.env.options.load)
    scores:note(
      "At its highest, from time %s on, a station's load is %s.",
      text.rounded(time, 8),
      text.rounded(peak, 3)
    )
  end
  if not trace then return end
  local format =
    "Scored once on jobs %d to %d of the trace's %d, from empty queues. Intervals come from consecutive sections."
  scores:note(format, trace.part.first, trace.part.first + trace.part.count - 1, trace.jobs:size(2))
end

--- A metric's samples in the first and in the second half of each episode.
---@param figures table<string, number[]>
---@param name string
---@return number[] early
---@return number[] late
local function halves_of(figures, name)
  local early = figures["first_half_" .. name]
  return early, tables.map(figures[name], function(whole, index) return 2 * whole - early[index] end)
end

---@param figures table<string, number[]>
---@return boolean
local function has_overflowed(figures) return stats.mean(figures.overflowed) > 0 end

---@param figures table<string, number[]>
---@return boolean
local function is_growing(figures)
  local early, late = halves_of(figures, "jobs")
  return stats.mean(late) > GROWING * stats.mean(early)
end

--- Plays a policy again under further changes, with no review.
---@param trial run.Trial
---@param entrant run.Entrant
---@param episodes integer
---@param changes table
---@return run.Estimate
local function replay(trial, entrant, episodes, changes)
  local again = trial:with_episodes(episodes)
  again.hooks = {}
  return again:simulate(entrant, tables.merge(changes, { copies = math.min(episodes, 16) }))
end

--- Whether the jobs still pile up in episodes that are long enough to have settled.
---@param trial run.Trial
---@param entrant run.Entrant
---@return boolean
local function piles_up(trial, entrant)
  local usual = trial.env.model.scales
  local long =
    { max_time = LONGER * usual.max_time, warmup = LONGER * usual.warmup, max_jobs = ROOMIER * usual.max_jobs }
  local figures = replay(trial, entrant, FEW_EPISODES, tables.merge(long, { events = math.huge })).figures
  return has_overflowed(assert(figures)) or is_growing(assert(figures))
end

function hooks.review(trial, entrant, estimate, changes)
  local model, options = trial.env.model, trial.env.options
  if model.system.is_overloaded then return {} end
  if options.purpose == "training" then return estimate end
  if has_overflowed(estimate.figures) then
    local room = model.system.trace and model.system.trace.part.count + model.max_jobs or ROOMIER * model.max_jobs
    if options.purpose == "validation" and not model.system.trace then return {} end
    estimate = replay(trial, entrant, trial.episodes, tables.merge(changes, { max_jobs = math.min(room, 1 << 22) }))
    if has_overflowed(estimate.figures) then
      trial.scores:note(
        "%s counts as unstable, as it let the jobs grow beyond %d; max_jobs allows more.",
        entrant.name,
        room
      )
      return {}
    end
  end
  local figures = estimate.figures --[[@as table<string, number[]>]]
  if options.purpose == "test" and not model.system.trace then
    local can_grow = #tables.filter(model.system.network.classes, systems.is_bounded) < #model.system.network.classes
    if can_grow and is_growing(figures) and piles_up(trial, entrant) then return {} end
    -- A number of events from empty is a figure in its own right, and makes no claim about the long run.
    estimate.drifting = not model.max_events and doubts.is_drifting(halves_of(figures, "cost"))
  end
  local hidden = tables.join(metrics.OF_HALVES, { "reward_rate", options.purpose == "test" and "return" or nil })
  for _, name in ipairs(hidden) do
    figures[name] = nil
    for _, ending in ipairs { "", "_total", "_count" } do
      estimate.by_episode[name .. ending] = nil
    end
  end
  return estimate
end

function hooks.report(trial)
  if not (trial.run and trial.env.model.system.period) then return end
  local shown, roles = {}, {}
  for _, entry in ipairs(verdict.ranking(trial.scores:results(), trial.scores.metric)) do
    if entry.value and not roles[entry.role] and (entry.role == "baseline" or entry.policy == "learned") then
      local entrant = tables.filter(trial.entrants, function(each) return each.name == entry.policy end)[1]
      table.insert(shown, entry.role == "learned" and 1 or #shown + 1, entrant)
      roles[entry.role] = true
    end
  end
  if shown[1] then day.draw(trial, shown) end
end

return hooks
