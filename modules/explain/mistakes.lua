--- What each kind of wrong choice really costs. A network may be just as sure of a choice that hardly matters as of one
--- that does. So the policy is played with one kind of a tree's mistakes in it, beside itself on the same inputs.
local class = require "sojourn.core.class"
local leaves = require "sojourn.explain.leaves"
local limits = require "sojourn.stats.limits"
local rl = require "sojourn.rl"
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local tuning = require "sojourn.scoring.tuning"

--- It measures at most so many kinds at a time, and none with less than this share of the tree's loss.
local MOST_KINDS, LEAST_SHARE = 8, 0.005

--- A kind's weight is within this factor of the usual one.
local REACH = 30

--- A tree may use up the room that the policy leaves to a limit, which is taken to be at least this share of it.
local LEAST_ROOM = 0.02

--- Taking one choice of a group where the policy takes another.
---@class explain.Mistake
---@field group integer
---@field right integer
---@field wrong integer
---@field loss number By the policy's own lights.
---@field harm number As measured, for each unit of that.

---@class explain.Mistakes
---@field private teacher explain.Teacher
---@field private trial run.Trial
---@field private outcome run.Outcome The policy's own.
---@field private tolerance number
---@field private measured explain.Mistake[]
---@overload fun(teacher: explain.Teacher, trial: run.Trial, outcome: run.Outcome, tolerance: number): explain.Mistakes
local Mistakes = class.define "explain.Mistakes"

---@param tolerance number what a tree may give up of the headline figure
function Mistakes:init(teacher, trial, outcome, tolerance)
  self.teacher, self.trial, self.outcome, self.tolerance, self.measured = teacher, trial, outcome, tolerance, {}
end

--- The choice that loses nothing, in each row.
---@param lessons explain.Lessons
---@param group integer
---@return Tensor
local function right_choices(lessons, group)
  local legal = leaves.part(lessons.legal, lessons.sizes, group)
  return tensor.where(legal, leaves.part(lessons.losses, lessons.sizes, group), math.huge):argmin(2)
end

--- The kinds of mistake that a policy makes, those that lose most first.
---@param pupil rl.Rule
---@param lessons explain.Lessons
---@return explain.Mistake[]
local function kinds_in(pupil, lessons)
  local kinds = {}
  local taken = pupil:act(lessons.observations, { mask = lessons.legal }):to("int64"):reshape(#lessons.legal, -1)
  for group, size in ipairs(lessons.sizes) do
    local wrong = taken:select(2, group):maximum(1)
    local losses = rl.chosen_values(leaves.part(lessons.losses, lessons.sizes, group), wrong)
    local sums =
      tensor.zeros(size * size, "float64"):index_add(1, (right_choices(lessons, group) - 1) * size + wrong, losses)
    for _, at in ipairs(sums:gt(0):nonzero():flatten():totable()) do
      kinds[#kinds + 1] = { group = group, right = (at - 1) // size + 1, wrong = (at - 1) % size + 1, loss = sums[at] }
    end
  end
  return limits.ranked(
    { name = "loss", direction = "higher" },
    tables.map(kinds, function(kind) return tables.merge(kind, { value = kind.loss }) end)
  )
end

--- The policy, but for one kind of a pupil's mistakes.
---@param teacher run.Entrant
---@param pupil rl.Rule
---@param kind explain.Mistake
---@return run.Entrant
local function erring(teacher, pupil, kind)
  local function policy_for(env)
    local policy = teacher.policy_for(env)
    local function act(_, observation, info)
      local own = tensor.as_tensor(policy:act(observation, info), "float64")
      local ours, theirs = own:reshape(#own, -1), pupil:act(observation, info):reshape(#own, -1)
      local errs = ours:eq(kind.right) & theirs:eq(kind.wrong) & tensor.range(1, ours:size(2)):eq(kind.group)
      return tensor.where(errs, theirs, ours):reshape(own.shape)
    end
    return rl.Rule { spaces = env.spaces, act = act, reset = function(rule) policy:reset(rule.rng, env) end }
  end
  return { name = "tree", role = "learned", policy_for = policy_for }
end

--- How much of what a tree may give up an outcome uses, at most: of the headline figure, and of the room to the limits.
---@private
---@param outcome run.Outcome
---@return number
function Mistakes:harm_of(outcome)
  local own = self.outcome
  if not outcome.value then return math.huge end
  local gaps = tables.map(outcome.samples, function(sample, index) return sample - (own.samples[index] or sample) end)
  local gap = tuning.interval_of(gaps, 0.5) or { value = 0 }
  local is_lower_better = self.trial.scores.metric.direction == "lower"
  local worse = is_lower_better and (gap.high or gap.value) or -(gap.low or gap.value)
  return math.max(worse, 0) / self.tolerance
    + math.max(outcome.strain - own.strain, 0) / math.max(-own.strain, LEAST_ROOM)
end

--- Measures the kinds of mistake that a tree makes most, as far as they are new.
---@param pupil rl.Rule
---@param lessons explain.Lessons in the states that the policy comes to
function Mistakes:measure(pupil, lessons)
  local kinds, total, count = kinds_in(pupil, lessons), 0, 0
  for _, kind in ipairs(kinds) do
    total = total + kind.loss
  end
  for _, kind in ipairs(kinds) do
    local known = tables.filter(
      self.measured,
      function(other) return other.group == kind.group and other.right == kind.right and other.wrong == kind.wrong end
    )
    if not known[1] and count < MOST_KINDS and kind.loss >= LEAST_SHARE * total then
      kind.harm = self:harm_of(tuning.play(self.trial, erring(self.teacher.entrant, pupil, kind))) / kind.loss
      self.measured[#self.measured + 1], count = kind, count + 1
    end
  end
end

--- Lessons in which each loss is weighed by the harm of its kind.
---@param lessons explain.Lessons
---@return explain.Lessons
function Mistakes:weigh(lessons)
  local harms = tables.filter(
    tables.pluck(self.measured, "harm"),
    function(harm) return harm > 0 and harm < math.huge end
  )
  if not harms[1] then return lessons end
  local usual = stats.quantile(harms, 0.5)
  local losses = tables.map(lessons.sizes, function(size, group)
    local weights = tensor.ones({ size, size }, "float64")
    for _, kind in ipairs(tables.filter(self.measured, function(each) return each.group == group end)) do
      weights[kind.right][kind.wrong] = math.max(1 / REACH, math.min(kind.harm / usual, REACH))
    end
    return leaves.part(lessons.losses, lessons.sizes, group) * weights:index_select(1, right_choices(lessons, group))
  end)
  return tables.merge(lessons, { losses = tensor.cat(losses, 2) })
end

return Mistakes
