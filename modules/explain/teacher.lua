--- Lessons from a policy: in the states that it or a tree comes to, what each choice loses by the policy's own lights.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local leaves = require "sojourn.explain.leaves"
local random = require "sojourn.random"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local visits = require "sojourn.explain.visits"

--- A real action is a choice among so many levels.
local LEVELS = 21

--- The decisions of one round: fewer for a wide observation, so as to look at no more than so many numbers.
local DECISIONS, NUMBERS = 6000, 3e5

---@class explain.Teacher
---@field env envs.Env
---@field entrant run.Entrant
---@field sizes integer[] The choices in each group.
---@field levels? number[][] For each real action, the values that its choices stand for.
---@field weighs string How it knows what a choice loses, as a clause.
---@field is_guessing boolean Whether it does not know that exactly, and its kinds of mistake can be measured.
---@field private solved? mdp.SolvedEnv
---@field private rounds integer
---@overload fun(env: envs.Env, entrant: run.Entrant, solved?: mdp.SolvedEnv): explain.Teacher
local Teacher = class.define "explain.Teacher"

function Teacher:init(env, entrant, solved)
  local spaces = env.spaces
  self.env, self.entrant, self.solved, self.rounds = env, entrant, solved, 1
  local policy = entrant.policy_for(env) --[[@as any]]
  self.is_guessing = not (solved or spaces.low or policy.is_recurrent and policy:is_recurrent())
  self.levels = spaces.low
    and tables.map(spaces.low, function(low, index)
      local values = tensor.range(0, LEVELS - 1):to("float64") * ((spaces.high[index] - low) / (LEVELS - 1)) + low
      return tables.map(values:totable(), function(value) return tonumber(text.rounded(value, 6)) end)
    end)
  self.sizes = self.levels and tables.map(self.levels, function() return LEVELS end) or visits.group_sizes(spaces)
end

--- What each choice is worth, up to a constant for each group.
---@private
---@param seen explain.Visits
---@param index integer of the teacher among its policies
---@return Tensor
function Teacher:worth(seen, index)
  local actions = seen.actions[index]
  if self.levels then
    self.weighs = "by the square of its distance from the policy's action"
    local function closeness(levels, part)
      local gaps = actions:narrow(2, part, 1) - tensor.new(levels, "float64")
      return -(gaps / (levels[#levels] - levels[1])):square()
    end
    return tensor.cat(tables.map(self.levels, closeness), 2)
  end
  if seen.outputs[index] then
    self.weighs = "by how much less the network thinks of it"
    return seen.outputs[index]:to("float64")
  end
  local is_taken = rl.certainty(actions:to("int64"), self.sizes):to("float64")
  self.weighs = self.solved and "by its exact loss" or "alike"
  return self.solved and self.solved:choice_values(seen.observations, seen.legal, is_taken) or is_taken
end

--- Lessons in which each state stands once, with the sum of its losses.
---@param lessons explain.Lessons
---@return explain.Lessons
local function merged(lessons)
  local states = tensor.cat({ lessons.observations, lessons.legal:to("float64") }, 2)
  local keys = (states * random.new(1):uniform({ states:size(2) }, "float64")):sum(2)
  local order = keys:argsort()
  keys = keys:index_select(1, order)
  local is_new = keys:ne(tensor.cat { tensor.full(1, math.huge, "float64"), keys }:narrow(1, 1, #keys))
  local firsts = order:index_select(1, is_new:nonzero():flatten())
  local losses = tensor.zeros({ #firsts, lessons.losses:size(2) }, "float64")
  return {
    observations = lessons.observations:index_select(1, firsts),
    legal = lessons.legal:index_select(1, firsts),
    losses = losses:index_add(1, is_new:to("int64"):cumsum(1), lessons.losses:index_select(1, order)),
    sizes = lessons.sizes,
  }
end

--- Lessons on fresh inputs.
---@param pupil? run.Entrant who plays them, by default the teacher
---@param earlier? explain.Lessons to add them to
---@return explain.Lessons
function Teacher:lessons(pupil, earlier)
  self.rounds = self.rounds + 1
  local wanted = math.max(1000, math.min(DECISIONS, math.floor(NUMBERS / #self.env:names().observations)))
  local entrants = pupil and { pupil, self.entrant } or { self.entrant }
  local seen = visits.collect(self.env, entrants, wanted, self.rounds)
  if not seen then return earlier or fail("there is nothing to explain: the policy never has a choice") end
  local worth = self:worth(seen, #entrants)
  local legal = seen.legal or tensor.ones(worth.shape, "bool")
  local losses = tables.map(self.sizes, function(_, group)
    local own, allowed = leaves.part(worth, self.sizes, group), leaves.part(legal, self.sizes, group)
    return tensor.where(allowed, tensor.where(allowed, own, -math.huge):max(2, true) - own, 0)
  end)
  local lessons =
    { observations = seen.observations, legal = legal, losses = tensor.cat(losses, 2), sizes = self.sizes }
  for _, name in ipairs(earlier and { "observations", "legal", "losses" } or {}) do
    lessons[name] = tensor.cat { assert(earlier)[name], lessons[name] }
  end
  return merged(lessons)
end

return Teacher
