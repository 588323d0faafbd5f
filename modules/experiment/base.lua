--- What an experiment can count on, and what it does unless it says otherwise.
local Scoreboard = require("sojourn.scoring.scoreboard").Scoreboard
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local limits = require "sojourn.stats.limits"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

--- What `run.define` returns. Give it these methods; `setup` and `iterate` are required:
---
--- - `choose_recipe(options)` may name the recipe that suits the other options, if none is given.
--- - `configure()` may fill in options that depend on others. What it sets goes into `config.json`.
--- - `setup()` puts `env`, `policy` and all else on `self`. Everything there goes into the checkpoints.
--- - `iterate(iteration)` collects and updates, and returns the iteration's row of `metrics.csv`.
--- - `report(policy)` may add plots and files to `self.run`, after scoring.
--- - `tasks.NAME(self, options)` is run by `sojourn task RUN NAME`. To have options of its own, a task is a table
---   `{ description =, options =, run = }`.
---
--- `score` and `report` also run without `setup`, for `sojourn eval` and `sojourn baselines`; for the latter `policy`
--- is nil.
---@public
---@class run.Experiment
---@field options table Its options, with every default filled in.
---@field rng Stream Keyed by the seed. Split it by name for each use.
---@field run run.Run The folder that results go to.
---@field tasks table<string, function|table> What `sojourn task` can do with a run of it, by name.
---@field declaration table What `run.define` was given.
---@field [string] any Whatever `setup` puts there.
local Experiment = class.define "run.Experiment"

--- This rank's share of some things, such as copies or workers. Outside `mpirun` that is all of them.
---@param count Count
---@param what string how an error names them
---@return integer count
---@return integer first the number of its first
function Experiment:share(count, what)
  local rank, size = sharing.rank, self.run.config.ranks or 1
  if count < size then fail("%s must be at least the number of ranks, %d, got %d", what, size, count) end
  local before = (rank - 1) * count // size
  return rank * count // size - before, before + 1
end

--- A stream of that name which no other rank has.
---@param name string
---@return Stream
function Experiment:own_stream(name)
  if sharing.leads then return self.rng:split(name) end
  return self.rng:split(name, sharing.rank)
end

--- The experiment's env, with its options, its seed and its `copies`. For the purposes `validation` and `test`, the
--- `eval.` options apply too, and there are as many copies as suit the number of episodes.
---@param changes? table options for `envs.make`
---@return envs.Env
function Experiment:make_env(changes)
  local options, purpose = self.options, changes and changes.purpose or "training"
  local name, given = settings.env_of(self.declaration, options) ---@type any, table
  if not (name or self.env) then
    fail("%s has no env: give it an option env, or set self.env", self.declaration.name)
  end
  if purpose == "training" and name then return sojourn.envs.make(name, tables.merge(given, changes)) end

  local env = self.env or sojourn.envs.make(name, tables.merge(given, { copies = 1 }))
  if purpose == "training" then return env:remake(changes or {}) end
  local episodes = purpose == "test" and options["eval.episodes"] or options.validation_episodes
  local rounds = math.ceil(episodes * env.spaces.agents / 256)
  local scoring = { seed = options["eval.seed"] or options.seed, copies = math.ceil(episodes / rounds) }
  return env:remake(tables.merge(scoring, settings.scoring_changes(env.definition, options), changes))
end

--- Goes on to train on another env with the same spaces, as at a task switch. It sets `env`, and gives `collector` that
--- env and new episodes. A learner that keeps more of its env overrides it.
---@param env envs.Env
function Experiment:switch_env(env)
  if not self.collector then
    fail("%s has no collector, so it needs a method switch_env of its own", self.declaration.name)
  end
  self.env, self.collector = env, sojourn.rl.Collector(env, self.collector.policy)
end

--- Whether training ends here, short of `iterations`: never, unless the experiment says otherwise. It is asked after
--- each iteration and its validation, on the first rank. Once it has said yes, `resume` trains no further.
---@return boolean
function Experiment:is_finished() return false end

--- What the env's hooks for scoring are told, as `trial.settings`: nothing, unless the experiment says otherwise.
---@return table?
function Experiment:scoring_settings() return nil end

--- The headline metric, with the limits that the env declares and those among the options.
---@return run.Metric.options
function Experiment:headline_metric()
  local name = settings.env_of(self.declaration, self.options)
  local env = self.env and self.env.definition or name and sojourn.envs.find(name)
  local of_env = env and env.declaration.metric
  local metric = self.declaration.metric or of_env or fail("%s has no env and no metric", self.declaration.name)
  return Scoreboard(limits.added(metric, of_env, self.options)).metric
end

--- The headline figure of a policy on the validation inputs, by which the best checkpoint is chosen.
---@param policy rl.Policy|rl.Rule a copy, free to change
---@return number? value
---@return number? score that chooses in its place, for an experiment that weighs more than the headline
---@return number? excess as in `run.Outcome`; if there are limits and it gives none, the policy is played for it
function Experiment:validate(policy)
  local options = { episodes = self.options.validation_episodes, settings = self:scoring_settings() }
  local outcome = Scoreboard(self.run.config.metric):outcome(self:make_env { purpose = "validation" }, policy, options)
  return outcome.value, nil, outcome.excess
end

--- The env's best rule on the validation inputs, if it has any.
---@param name? string the one rule to tune, in place of all
---@return run.Tuned?
function Experiment:best_rule(name)
  local env = self:make_env { purpose = "validation" }
  return Scoreboard(self:headline_metric()):best_rule(env, {
    episodes = self.options.validation_episodes,
    baselines = name and { name } or settings.baselines(self.declaration, self.options),
    settings = self:scoring_settings(),
  })
end

--- The scoreboard that `score` is given. Its `play` follows the experiment's options unless it is told otherwise.
---@nodoc
---@return run.Scoreboard
function Experiment:scoreboard()
  local scores, options = Scoreboard(self.run.config.metric), self.options
  scores.defaults = {
    episodes = options["eval.episodes"],
    max_episodes = options["eval.max_episodes"],
    validation_episodes = options.validation_episodes,
    may_be_greedy = options["eval.greedy"] == "auto",
    baselines = settings.baselines(self.declaration, options),
    exact = settings.exact(self.declaration, options),
    settings = self:scoring_settings(),
    run = self.run,
  }
  return scores
end

--- Scores the policy, and the env's baselines, on the test inputs.
---@param scores run.Scoreboard
---@param policy? rl.Policy|rl.Rule
function Experiment:score(scores, policy) scores:play(self:make_env { purpose = "test" }, policy) end

return Experiment
