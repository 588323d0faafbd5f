--- The exact optimum of an env, as a run.
local Instance = require "sojourn.experiment.instance"
local checkpoints = require "sojourn.folder.checkpoints"
local definitions = require "sojourn.experiment.definition"
local exact = require "sojourn.scoring.exact"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local inputs = require "sojourn.experiment.inputs"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local portrait = require "sojourn.explain.portrait"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"

---@class sojourn.run
local run = {}

--- The common options that mean something without training.
local KEPT = {
  "env",
  "preset",
  "work",
  "seed",
  "baselines",
  "validation_episodes",
  "eval.episodes",
  "eval.seed",
  "eval.export_episodes",
}

local Solve = definitions.define {
  name = "solve",
  description = "the exact optimum of an env, and the exact value of each of its rules",
  options = {
    { "env", nil, "string", "The env, by its name or its file." },
    { "work", 1e8, "Positive", "How much work the solve may take, counted in steps of a small env." },
    { "eval.episodes", 100, "Count", "How many test episodes each policy plays, to check its exact figure." },
  },
}

--- For `sojourn eval`, in which the saved policy is `learned`.
function Solve:score(scores, policy)
  local env = self:make_env { purpose = "test" }
  if policy and policy.horizon then policy.horizon = env.spaces.max_steps or policy.horizon end
  scores:play(env, policy, { settings = { keeps_optimum = true } })
end

--- The options of `solve` for an env.
---@param env? string|envs.Definition
---@return options.Option[]
function Solve.options_for(env)
  return tables.filter(
    settings.schema(Solve.declaration, env),
    function(option) return tables.find(KEPT, option.name) or option.name:find("^env%.") end
  )
end

--- Writes `policy.csv`, and the checkpoint unless the policy needs more than the observation.
---@param instance experiment.Instance
---@param solved mdp.SolvedEnv
local function save_policy(instance, solved)
  local folder, rows, columns = instance.run, solved:rows()
  sojourn.csv.write(folder:file("policy.csv"), rows, { columns = columns })
  if solved.env.definition.state_key then return end
  instance.experiment.policy = solved:policy()
  local tensors, metadata =
    checkpoints.capture(instance.experiment, store.Snapshot(instance.experiment), { iteration = 0, total_steps = 0 })
  files.make_folder(folder:file("checkpoints"))
  store.save(checkpoints.path(folder:file("checkpoints"), "latest"), tensors, metadata)
end

--- Finds the exact optimum of an env and the exact values of its rules, and checks them against simulation. It fails,
--- with the cause, if there is no optimum to claim.
---@param env string|envs.Definition
---@param given? table `env.key` for the env's options, `work`, and those for scoring
---@return run.Run
function run.solve(env, given)
  given = settings.flatten(given)
  local controls, schema = options.take(given, settings.CONTROLS, "solve"), Solve.options_for(env)
  for _, key in ipairs(tables.sorted_keys(given)) do
    if key == "env" then fail("solve: the env comes first, and is no option") end
    if key ~= "env.preset" and not limits.read_key(key) then options.expect(schema, key, "solve") end
  end
  guards.check_free(controls.out)
  local instance <close> = Instance(Solve, tables.merge(given, { env = env }), controls, "solve")
  instance:describe()
  local experiment = instance.experiment
  local test = experiment:make_env { purpose = "test", copies = 1 }
  local solved = exact.is_general(test) and exact.insist(test, controls.quiet, experiment.options.work)
  local scores = experiment:scoreboard()
  scores.defaults.run = nil -- there is no folder until the optimum has stood the checks
  experiment:score(scores)
  if
    not tables.find(tables.pluck(scores:results(), "status"), "exact") or not scores:find("optimal", scores.metric.name)
  then
    fail("%s cannot be solved. %s", test.name, table.concat(scores.notes, " "))
  end
  instance:begin("runs", "solve")
  inputs.keep_scripts(instance.run)
  if solved then save_policy(instance, solved) end
  portrait.draw(assert(scores.trial), instance.run)
  instance.run:record(scores)
  instance.run:report()
  return instance.run
end

return run
