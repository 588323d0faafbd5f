--- Trees of growing size for a policy, each refitted on the states that it reaches itself (as in VIPER: Bastani, Pu and
--- Solar-Lezama, 2018), and the choice among them on validation inputs.
local Mistakes = require "sojourn.explain.mistakes"
local Tree = require "sojourn.explain.tree"
local fitting = require "sojourn.explain.fitting"
local leaves = require "sojourn.explain.leaves"
local limits = require "sojourn.stats.limits"
local tables = require "sojourn.core.tables"
local tuning = require "sojourn.scoring.tuning"

local search = {}

search.MOST_LEAVES = 64

--- The sizes that are tried. Those beyond the usual largest are tried only while no smaller tree is good enough.
local SIZES, USUAL_LARGEST = { 1, 2, 3, 4, 6, 8, 12, 16, 24, 32 }, 12

--- The sizes of the trees whose mistakes are measured.
local MEASURED_SIZES = { 1, 4 }

--- The times that a tree of each size plays, and is refitted.
local REFITS = 2

--- A tree is good enough if it gives up no more than this share of the gain over the best rule, or of the figure.
local GAIN_GIVEN_UP, FIGURE_GIVEN_UP = 0.1, 1e-3

--- A tree that may or may not keep a limit plays again on so many episodes.
local EPISODES_FOR_A_LIMIT = 1024

--- A tree, and how it did on validation inputs.
---@class explain.Candidate: scoring.Contender
---@field tree explain.Tree

---@param tree explain.Tree
---@return run.Entrant
local function entrant_of(tree)
  local policy = tree:policy()
  return { name = "tree", role = "learned", policy_for = function() return policy end }
end

--- The worst figure that a tree may have.
---@param metric run.Metric.options
---@param best number what there is to keep
---@param rule? number
---@return { value: number?, excess: number? }
local function bar_of(metric, best, rule)
  local sign = metric.direction == "lower" and 1 or -1
  local gain = rule and sign * (rule - best) or 0
  return { value = best + sign * math.max(GAIN_GIVEN_UP * gain, FIGURE_GIVEN_UP * math.abs(best)) }
end

--- The smallest tree that reaches a figure and surely keeps the limits.
---@param trial run.Trial
---@param candidates explain.Candidate[]
---@param bar { value: number?, excess: number? }
---@return explain.Candidate?
local function smallest(trial, candidates, bar)
  local best
  for _, candidate in ipairs(candidates) do
    local reaches = candidate.value and not limits.comes_before(trial.scores.metric, bar, { value = candidate.value })
    if reaches and not (best and best.tree.leaves <= candidate.tree.leaves) then
      if not (candidate.is_sure or candidate.retried) and trial.episodes < EPISODES_FOR_A_LIMIT then
        local again = tuning.play(trial:with_episodes(EPISODES_FOR_A_LIMIT), candidate.entrant)
        candidate.retried, candidate.excess, candidate.is_sure = true, again.excess, again.is_sure
      end
      best = candidate.is_sure and candidate.excess == 0 and candidate or best
    end
  end
  return best
end

--- What the search is told.
---@class explain.Aims
---@field teacher run.Outcome The policy's, on the validation inputs.
---@field rule? number The best rule's figure there.
---@field leaves? integer The most that the tree may have, if the user has decided that.
---@field tell fun(size: integer) Is told of each size as it begins.

--- Fits and plays trees, and chooses one.
---@param teacher explain.Teacher
---@param trial run.Trial on validation inputs
---@param aims explain.Aims
---@return explain.Candidate chosen
---@return explain.Candidate[] all
function search.run(teacher, trial, aims)
  local metric, own = trial.scores.metric, teacher:lessons()
  local sizes = aims.leaves
    and tables.join(tables.filter(SIZES, function(size) return size < aims.leaves end), { aims.leaves })
  local bar = aims.teacher.value and bar_of(metric, aims.teacher.value, aims.rule)
  local tolerance = bar and math.abs(bar.value - aims.teacher.value) or 0
  local mistakes = Mistakes(teacher, trial, aims.teacher, tolerance)
  local root, lessons, candidates = { orders = leaves.fit(own) }, own, {}
  for _, size in ipairs(sizes or SIZES) do
    if not sizes and size > USUAL_LARGEST and bar and smallest(trial, candidates, bar) then break end
    aims.tell(size)
    root = fitting.grow(root, lessons, size)
    local pupils = own
    for _ = 1, REFITS do
      pupils = teacher:lessons(entrant_of(Tree(root, lessons, teacher)), pupils)
      lessons = mistakes:weigh(pupils)
      root = fitting.grow(fitting.refine(root, lessons), lessons, size)
    end
    local tree = Tree(root, lessons, teacher)
    local entrant = entrant_of(tree)
    if not candidates[1] or tree:words() ~= candidates[#candidates].tree:words() then
      candidates[#candidates + 1] = tables.merge(tuning.play(trial, entrant), { tree = tree, entrant = entrant })
    end
    if teacher.is_guessing and tolerance > 0 and tables.find(MEASURED_SIZES, size) then
      mistakes:measure(tree:policy(), own)
      lessons = mistakes:weigh(pupils)
    end
    if fitting.count_leaves(root) < size and fitting.loss(root, lessons) == 0 then break end
  end

  local chosen = not sizes and bar and smallest(trial, candidates, bar)
  if chosen then return chosen, candidates end
  -- No tree keeps nearly all that the policy gains, or the size is given: the best tree then sets the bar.
  local best = assert(tuning.best_of(trial, tables.map(candidates, function(each) return tables.merge(each) end)))
  best = tables.filter(candidates, function(each) return each.tree == best.tree end)[1]
  local near_best = not sizes and best.value and smallest(trial, candidates, bar_of(metric, best.value, aims.rule))
  return near_best or best, candidates
end

return search
