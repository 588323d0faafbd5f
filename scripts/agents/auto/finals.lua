--- The last choice among policies of several rounds. Under limits, a policy swings about a limit to the end of its
--- training, and a round's validation is too small to tell on which side it is. So the leaders of the last rounds meet
--- again, on as many episodes as the test.
local race = require "sojourn.agents.auto.race"
local sojourn = require "sojourn"

local finals = {}

local FINALISTS = 4

--- A first look takes this share of the episodes, to put the finalists in order.
local FIRST_SHARE = 0.125

--- The best of many rounds has had many chances to be lucky, so it meets the last on so many times the episodes.
local RUNOFF_FACTOR = 8

--- Whether an earlier round's policy is still ahead of the last one's on more episodes, where those can be afforded.
---@param auto run.Experiment
---@param earlier auto.Candidate
---@param last auto.Candidate
---@return boolean
function finals.wins_runoff(auto, earlier, last)
  if auto.look.is_dear or auto.look.has_estimator then return true end
  local function value_of(candidate)
    local env, episodes = auto:make_env { purpose = "validation" }, RUNOFF_FACTOR * auto.options.validation_episodes
    return (
      auto.scores:value(env, candidate.policy:clone() --[[@as rl.Policy]], { episodes = episodes })
    )
  end
  return auto.scores:ranks_before({ value = value_of(earlier) }, { value = value_of(last) })
end

--- Adds a round's leader to the finalists.
---@param finalists auto.Candidate[]
---@param leader auto.Candidate as `race.frozen` gives it
function finals.enter(finalists, leader)
  table.insert(finalists, 1, leader)
  finalists[FINALISTS + 1] = nil
end

--- The finalist with the best figure of those that surely keep the limits or, if none does, the one that ranks first.
--- Its policy is left greedy or drawing, whichever that was.
---@param auto run.Experiment
---@param finalists auto.Candidate[]
---@return auto.Candidate
function finals.winner(auto, finalists)
  local scores, options = sojourn.run.Scoreboard(auto:headline_metric()), auto.options
  local episodes = math.max(options["eval.episodes"], options["eval.max_episodes"] or 0)
  local function play(entry, count)
    local policy = entry.finalist.policy:clone() --[[@as rl.Policy]]
    policy.greedy = entry.greedy
    local env = auto:make_env { purpose = "validation", copies = math.min(count, 256) }
    entry.outcome = scores:outcome(env, policy, { episodes = count })
  end
  local entries, asked = {}, options["eval.greedy"]
  for _, finalist in ipairs(finalists) do
    for _, greedy in ipairs(type(asked) == "boolean" and { asked } or { true, false }) do
      entries[#entries + 1] = { finalist = finalist, greedy = greedy, order = #entries }
      play(entries[#entries], math.max(options.validation_episodes, math.ceil(FIRST_SHARE * episodes)))
    end
  end
  table.sort(entries, function(first, second)
    local ours, theirs = { value = first.outcome.value }, { value = second.outcome.value }
    return scores:ranks_before(ours, theirs) or not scores:ranks_before(theirs, ours) and first.order < second.order
  end)

  local best, least_strain = entries[1], math.huge
  for _, entry in ipairs(entries) do
    -- All have met the same luck, so one with no more room than a finalist that has failed will fail too.
    local outcome = entry.outcome
    if not outcome.is_sure and outcome.strain < least_strain then
      least_strain = outcome.strain
      play(entry, episodes)
    end
    local keeps_surely = race.surely_keeps(entry.outcome)
    local is_measured = entry.outcome.is_sure or entry.outcome ~= outcome
    if keeps_surely or is_measured and scores:ranks_before(entry.outcome, best.outcome) then best = entry end
    if keeps_surely then break end
  end
  best.finalist.policy.greedy = best.greedy
  return best.finalist
end

return finals
