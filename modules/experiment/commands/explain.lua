--- The task `explain`, which every run has: a small decision tree that acts as the run's policy does.
local Teacher = require "sojourn.explain.teacher"
local Trial = require("sojourn.scoring.trial").Trial
local account = require "sojourn.explain.account"
local declarations = require "sojourn.core.options"
local evaluator = require "sojourn.scoring.evaluator"
local exact = require "sojourn.scoring.exact"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local limits = require "sojourn.stats.limits"
local portrait = require "sojourn.explain.portrait"
local saved = require "sojourn.experiment.saved"
local search = require "sojourn.explain.search"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local tuning = require "sojourn.scoring.tuning"

local explain = {}

--- Trees are compared on the run's validation episodes, or on as many as its test has, up to so many.
local VALIDATION_EPISODES = 200

explain.description = "fits a small decision tree to the policy, scores it, and writes it in words and as a rule"

explain.options = {
  {
    "leaves",
    nil,
    "Count",
    "The most leaves that the tree may have. By default it has the fewest that keep nearly all of the gain.",
  },
}

--- The optimal policy of a run of `solve`.
---@param experiment run.Experiment
---@param trial run.Trial on the test inputs
---@return run.Entrant
---@return mdp.SolvedEnv? solved if the general solver found it
local function optimum_of(experiment, trial)
  local entrant = { name = "optimal", role = "bound" }
  if exact.is_general(trial.env) then
    local solved = exact.insist(trial.env, experiment.run.quiet, experiment.options.work)
    return tables.merge(entrant, { policy_for = function(env) return solved:policy(env) end }), solved
  end
  local value, policy = assert(trial.hooks.optimum)(trial)
  if not value then fail("%s cannot be solved: %s", trial.env.name, policy) end
  return tables.merge(entrant, { policy_for = function() return policy end })
end

--- Fails unless the task can be done with these options.
---@param instance experiment.Instance
---@param options { leaves: integer? }
local function check(instance, options)
  if (options.leaves or 1) > search.MOST_LEAVES then
    fail("explain: leaves must be at most %d, got %d", search.MOST_LEAVES, options.leaves)
  end
  if not instance:can_score() then fail("explain: %s has no env", instance.run.config.experiment) end
end

---@param instance experiment.Instance whose folder exists
---@param policy any none for a run of `solve`
---@param options { leaves: integer? }
local function explain_policy(instance, policy, options)
  local experiment, run = instance.experiment, instance.run
  local test, scores = experiment:make_env { purpose = "test" }, instance:scoreboard()
  local playing = tables.merge(scores.defaults, { run = false })
  if experiment.declaration.metric then -- which may be a figure of its training, and of no policy alone
    local names = evaluator.metric_names(scores, test:remake { copies = 1 }, playing) or {}
    local of_env = limits.added(test.definition.declaration.metric, scores.metric)
    scores.metric = tables.find(names, scores.metric.name) and scores.metric or getmetatable(scores)(of_env).metric
  end
  local entrant, solved = evaluator.entrant_of("learned", "learned", policy), nil
  if not policy then
    entrant, solved = optimum_of(experiment, Trial(scores, test, playing.episodes, playing))
    scores.defaults.settings = { keeps_optimum = true }
  end

  local episodes = math.max(playing.validation_episodes, math.min(playing.episodes, VALIDATION_EPISODES))
  local env = test:remake { purpose = "validation", copies = math.min(episodes, test.copies) }
  local trial, teacher = Trial(scores, env, episodes, playing), Teacher(env, entrant, solved)
  local rule = scores:best_rule(
    env,
    { episodes = playing.validation_episodes, baselines = playing.baselines, settings = playing.settings }
  )
  local rival = rule
    and {
      name = rule.name,
      role = "baseline",
      policy_for = function(own) return own:baseline(rule.name, rule.parameters) end,
    }
  local aims = { teacher = tuning.play(trial, entrant), rule = rival and tuning.play(trial, rival).value }
  aims.leaves, aims.tell = options.leaves, function(size) run:say("fitting a tree of size %d", size) end
  local chosen, candidates = search.run(teacher, trial, aims)

  local tree = chosen.tree
  files.write(run:file("tree.txt"), tree:words())
  files.write(run:file("tree.lua"), tree:source(account.owner_of(test)))
  run:plot("tree", tree:chart())
  local levels = { { name = entrant.name, y = aims.teacher.value }, rival and { name = rival.name, y = aims.rule } }
  run:plot("tree_sizes", account.sizes_chart(candidates, chosen, scores.metric, levels))
  account.write_decisions(run:file("decisions.csv"), env, { entrant, chosen.entrant, rival })

  local measured = teacher.is_guessing and ", and by what mistakes of its kind cost in simulation" or ""
  scores:note("The tree is fitted on validation inputs, and weighs each wrong choice %s%s.", teacher.weighs, measured)
  if policy and policy.is_recurrent and policy:is_recurrent() then
    scores:warn "The learned policy has a memory, and a tree sees only the present observation."
  end
  portrait.draw(scores:play(test, policy, { others = { tree = tree:policy() } }), run)
  scores.opening = account.sentences(scores, tree, entrant.name)
  instance:record(scores)
  run:report()
end

---@param path Path
---@param given? table
---@return run.Run
function explain.task(path, given)
  local source, changes, controls, checkpoint = saved.open(path, given, "task", true)
  local schema = declarations.declare(explain.options, "explain")
  local own = declarations.take(changes, schema, "explain")
  if changes.greedy == nil and changes["eval.greedy"] == nil and checkpoint ~= "" then
    changes.greedy = source:scored_greedily()
  end
  for key in pairs(changes) do
    if text.suggest(key, { "leaves" }):find("^did you mean") then declarations.expect(schema, key, "explain") end
  end
  return saved.with_weights(source, changes, controls, checkpoint, "task", function(instance, policy)
    check(instance, own)
    if checkpoint ~= "" and not (policy and policy.act) then fail("explain: %s has no policy", source.path) end
    instance.run.config.task, instance.run.config.task_options = "explain", own
    instance:begin(source.path, "explain")
    explain_policy(instance, policy, own)
    return instance.run
  end)
end

return explain
