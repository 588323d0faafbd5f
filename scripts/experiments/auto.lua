--- An answer with no tuning. It looks at the env, races a few learners that suit it on validation inputs, drops the
--- losers early, and trains the best one on as its learning rate falls.
local are_amounts = require "sojourn.agents.auto.amounts"
local candidates_for = require "sojourn.agents.auto.candidates"
local finals = require "sojourn.agents.auto.finals"
local race = require "sojourn.agents.auto.race"
local sojourn = require "sojourn"
local story = require "sojourn.agents.auto.story"
local survey = require "sojourn.agents.auto.survey"

local Auto = sojourn.run.define {
  name = "auto",
  description = "races a few learners that suit the env, and trains the best; it needs no tuning",
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    {
      "effort",
      "normal",
      { "quick", "normal", "thorough" },
      "How hard it tries. With quick it does a fifth of the normal work, and with thorough five times as much.",
    },
    { "total_steps", nil, "Count", "How many steps the winner trains for, in place of those that the effort gives." },
    {
      "iterations",
      10,
      "Natural",
      "How many rounds the race has. Each is longer than the last, so the work grows with the square of this.",
    },
    {
      "finish_early",
      true,
      "boolean",
      "Whether training ends once the leader is as good as optimal, or once nothing changes.",
    },
    validate_every = 0, -- the race validates
  },
}

--- In the units of `candidates.lua`, of which a core does about a million a second.
local WORK = { quick = 6e6, normal = 30e6, thorough = 150e6 }

--- The shares of that work for one validation, for a policy's first test episodes, and for the most that it may get.
local VALIDATION_SHARE, TEST_SHARE, MOST_TEST_SHARE = 0.008, 0.03, 0.15

--- Validations are dear if 16 episodes take this share of the normal work. They are then smaller and rarer.
local DEAR_SHARE = 0.05

--- The candidates that go on after each tenth of the rounds.
local KEPT = { 8, 5, 4, 3, 2, 1, 1, 1, 1, 1 }

--- Training ends once a policy is within this share of the exact optimum.
local NEAR_ENOUGH = 1e-3

--- Sizes the validations and the test by what an episode costs, unless the user or the env has done so.
function Auto:configure()
  local options, given, env = self.options, self.run.config.given, self:make_env { copies = 1 }
  local look, suggested = survey(env), env.definition.declaration.scoring
  local metric = self:headline_metric()
  local limits = (metric.at_most or metric.at_least)
    and sojourn.rl.Limits { metric = metric, env = env, iterations = 1 }
  look.has_limits, look.needs_whole_episodes = limits ~= nil, limits and limits.needs_whole_episodes
  local function episodes(share, least, most)
    return math.floor(math.max(least, math.min(share * WORK[options.effort] / look.episode_work, most)))
  end
  look.is_dear = 16 * look.episode_work > DEAR_SHARE * WORK.normal and not limits
  if not given.validation_episodes then
    local least = look.is_dear and 8 or 16
    if limits then least = 64 end
    options.validation_episodes = suggested.validation_episodes or episodes(VALIDATION_SHARE, least, 2000)
  end
  if not (given["eval.episodes"] or suggested.episodes) then
    options["eval.episodes"] = episodes(TEST_SHARE, 100, 1000)
  end
  if not given["eval.episodes"] then
    options["eval.max_episodes"] = options["eval.max_episodes"]
      or suggested.episodes and 4 * suggested.episodes
      or episodes(MOST_TEST_SHARE, options["eval.episodes"], 16000)
  end
  self.look = look
end

function Auto:setup()
  local options = self.options
  self.env, self.rule = self:make_env { copies = 1 }, self:best_rule()
  self.scores = sojourn.run.Scoreboard(self:headline_metric())
  self.look.has_amounts = are_amounts(self)
  self.candidates =
    candidates_for(self, WORK[options.effort] / WORK.normal * (options.iterations / 10) ^ 2, WORK.normal)
  self.rounds, self.leader = options.iterations, self.candidates[1]
  self.policy = sojourn.run.Trainee(self.leader.experiment, self.leader.options):policy()
end

--- The candidates that are still in the race, the best first.
---@return auto.Candidate[]
function Auto:standings() return race.standings(self.candidates, self.scores.metric) end

--- How the candidates are validated after a round. Long episodes are dear, and so may an env's own estimator be, above
--- all for an untrained policy. Those wait until some are to go. Drawn actions are tried before the first go, and at
--- the end.
---@param round integer
---@param kept integer
---@return auto.Validation
function Auto:plan_validation(round, kept)
  local racing = #self:standings()
  local is_dear = self.look.is_dear or self.look.has_estimator
  if is_dear and racing > 1 and racing <= kept then return "none" end
  local is_due = round == self.rounds or round >= self.rounds // 5 and not self.has_tried_drawing
  if not is_due or self.look.has_limits or self.options["eval.greedy"] ~= nil then return "one_way" end
  self.has_tried_drawing = true
  return "both_ways"
end

---@param round integer
---@return table row
function Auto:iterate(round)
  if self.run.config.weights then error("auto makes its own networks, so it takes no weights; ppo does", 0) end
  local kept = KEPT[math.ceil(10 * round / self.rounds)]
  race.round(self:standings(), (round / self.rounds) ^ 2, self:plan_validation(round, kept), self.candidates)
  local standings = self:standings()
  for place = kept + 1, #standings do
    if not standings[place].starts_slowly then race.drop(standings[place]) end
  end
  self.round, self.leader = round, standings[1]
  local is_last = round == self.rounds or self.options.finish_early and self:is_at_rest()
  if self.look.has_limits then
    self.finalists = self.finalists or {}
    finals.enter(self.finalists, race.frozen(self.leader))
    if is_last then self.leader = finals.winner(self, self.finalists) end
  else
    -- The best policy so far stands in if the last is clearly worse.
    self.peak = race.higher_peak(self.leader, self.peak, self.scores.metric)
    local is_behind = is_last and race.is_ahead(self.peak, self.leader, self.scores.metric)
    if is_behind and finals.wins_runoff(self, self.peak, self.leader) then self.leader = self.peak end
  end
  self.policy = self.leader.policy

  local row = { leader = self.leader.name, candidates = #standings, total_steps = 0 }
  for _, candidate in ipairs(self.candidates) do
    row.total_steps = row.total_steps + candidate.steps
  end
  local value = self.leader.values[#self.leader.values]
  row["validation_" .. self.scores.metric.name] = value == value and value or nil
  return row
end

--- Whether every candidate has acted alike on all validation inputs for three rounds. A clone that still acts as
--- its rule has yet to start.
---@return boolean
function Auto:is_at_rest()
  if not race.surely_keeps(self.leader.outcome) then return false end
  for _, candidate in ipairs(self:standings()) do
    local values, round = candidate.values, self.round
    if self.rule and values[round] == self.rule.value then return false end
    if values[round] ~= values[round - 1] or values[round] ~= values[round - 2] then return false end
  end
  return true
end

--- What the solver has made of each run's env; false if it has no quick answer.
local solves = setmetatable({}, { __mode = "k" })

--- Whether the leader is as good as optimal. The solved model is used for nothing else in training.
---@return boolean
function Auto:is_near_optimal()
  if self.options.exact == false or not self.policy.greedy or self.policy.adviser then return false end
  if self.look.has_limits then return false end -- the optimum knows of none
  if solves[self] == nil then
    solves[self] = sojourn.mdp.solve(self:make_env { purpose = "test" }, { work = 8e5 }) or false
  end
  local solved = solves[self]
  local value = solved and solved:evaluate(self.policy)
  return value and solved.value - value <= NEAR_ENOUGH * math.abs(solved.value) or false
end

function Auto:is_finished()
  if self.round >= self.rounds then return true end
  return self.options.finish_early and (self:is_at_rest() or self:is_near_optimal())
end

function Auto:score(scores, policy)
  if policy and self.round then story.tell(self, scores) end
  scores:play(self:make_env { purpose = "test" }, policy)
end

return Auto
