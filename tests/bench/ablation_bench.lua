-- What each piece of `auto`'s winners is worth: `ppo` with all of them, and without one, for as many steps.
local candidates_for = require "sojourn.agents.auto.candidates"
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local suite = require "tests.bench.auto_suite"
local support = require "tests.support"
local survey = require "sojourn.agents.auto.survey"
local tables = require "sojourn.core.tables"

--- Half of `effort=normal`.
local WORK = 15e6

local CASES = {
  { env = "loadbalance", candidate = "whole_episodes", reference = "least_work" },
  { env = "loadbalance", observation = "per_server", candidate = "whole_episodes", reference = "least_work" },
  { env = "examples/lost_sales.lua", penalty = 19, candidate = "cloned", reference = "capped_base_stock" },
  { env = "examples/slow_servers.lua", candidate = "categories", reference = "fastest_free" },
}

--- Each piece, and the options that go back to their defaults without it.
local PIECES = {
  { "nothing" },
  { "twins", "advantage_baseline" },
  { "the clone", "initial_policy" },
  { "robust scaling", "scaling", "categorical" },
  { "categories", "categorical" },
  { "the shared scorer", "shared_scorer" },
  { "ordered actions", "ordered_actions" },
  { "the long lookahead", "lookahead" },
  { "the falling rate", "final_lr" },
}

local function recipe_of(case)
  local options = { env = case.env, ["env.penalty"] = case.penalty, ["env.observation"] = case.observation }
  local env =
    sojourn.envs.make(case.env, { penalty = case.penalty, observation = case.observation, purpose = "validation" })
  local rule = sojourn.run.Scoreboard(env.definition.declaration.metric):best_rule(env, { episodes = 100 })
  for _, candidate in ipairs(candidates_for(survey(env), rule, WORK, options)) do
    if candidate.name == case.candidate then
      local scoring = { ["eval.greedy"] = true, ["eval.episodes"] = 300, exact = false, validate_every = 0 }
      return tables.merge(candidate.options, scoring, { baselines = { case.reference } })
    end
  end
end

local steps = {}

local function figure_of(case, piece, seed)
  local options = tables.merge(case.recipe, { seed = seed })
  for index = 2, #piece do
    options[piece[index]] = nil
  end
  if piece[2] == "advantage_baseline" then
    options.total_steps, options.iterations = steps[case], nil
  end
  local run = support.train("ppo", options)
  steps[case] = steps[case] or table.remove(run:metrics()).total_steps
  return suite.figure(run, case)
end

for _, case in ipairs(CASES) do
  case.recipe = recipe_of(case)
  print(("\n%s, as a ratio to %s\n"):format(table.concat({ case.env, case.observation }, " "), case.reference))
  measure.header("without", "median", "by seed")
  for _, piece in ipairs(PIECES) do
    if not piece[2] or case.recipe[piece[2]] then
      local figures = tables.map({ 1, 2, 3 }, function(seed) return figure_of(case, piece, seed) end)
      local shown = tables.map(figures, function(figure) return ("%.4f"):format(figure) end)
      measure.row(piece[1], ("%.4f"):format(measure.median(figures)), table.concat(shown, ", "))
    end
  end
end
