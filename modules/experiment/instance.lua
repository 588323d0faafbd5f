--- An experiment at work: its instance, its folder, and what every command does with the two.
local Experiment = require "sojourn.experiment.base"
local Scoreboard = require("sojourn.scoring.scoreboard").Scoreboard
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local configs = require "sojourn.folder.config"
local definitions = require "sojourn.experiment.definition"
local diagnose = require "sojourn.scoring.diagnosis"
local evaluator = require "sojourn.scoring.evaluator"
local exact = require "sojourn.scoring.exact"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local folders = require "sojourn.folder.run"
local inputs = require "sojourn.experiment.inputs"
local limits = require "sojourn.stats.limits"
local naming = require "sojourn.envs.names"
local nn = require "sojourn.nn"
local options = require "sojourn.core.options"
local portrait = require "sojourn.explain.portrait"
local random = require "sojourn.random"
local remarks = require "sojourn.core.remarks"
local rl = require "sojourn.rl"
local scripts = require "sojourn.core.scripts"
local settings = require "sojourn.experiment.settings"
local sharing = require "sojourn.parallel.shared_training"
local store = require "sojourn.store"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@class experiment.Instance
---@field experiment run.Experiment
---@field run run.Run
---@field schema options.Option[]
---@field controls table
---@field snapshot store.Snapshot
---@field caveats string[] for the verdict
---@field private remarks string[] what readers and envs have had to say
---@field private settled table the options as they were after setup
---@field private threads_before integer
---@overload fun(definition: table, given: table, controls: table, command: string, ranks?: Count): experiment.Instance
local Instance = class.define "experiment.Instance"

--- Whether an instance of this process has got as far as writing. An error before that is one of usage or input.
Instance.accepted = false

local EPISODES_TO_SEE_METRICS = 8

--- The options are no part of a snapshot, since `resume` and `task` may change some.
local Options = { __constant = true }

function Instance:init(definition, given, controls, command, ranks)
  local heard <close> = remarks.listen()
  local values, read, schema = settings.resolve(definition, given)
  local declaration = definition.declaration
  self.schema, self.controls = schema, controls
  self.run = folders.Run { command = command, experiment = declaration.name, script = declaration.path, given = read }
  self.run.config.derived = command == "baselines" and settings.without_learning(declaration, values) or nil
  self.caveats = {}
  self.run.quiet, self.run.config.ranks = controls.quiet or not sharing.leads, ranks ~= 1 and ranks or nil
  self.experiment = setmetatable(
    { options = setmetatable(store.copy(values), Options), rng = random.new(values.seed), run = self.run },
    definition
  )
  if definition.configure then self.experiment:configure() end
  self.run.config.options = tables.merge(self.experiment.options)
  self.threads_before = system.threads()
  system.threads(controls.threads or sharing.size > 1 and 1 or nil) -- ranks may share a machine
  self.remarks = table.move(heard, 1, #heard, 1, remarks.listen()) -- last, as only a whole instance is closed
end

function Instance:__close()
  local _ <close> = self.remarks
  self.run:close()
  system.set_interrupt_grace(0)
  system.threads(self.threads_before)
end

--- The definition that a run was made with.
---@param run run.Run
---@return run.Experiment
function Instance.definition_of(run)
  local config = run.config
  scripts.refuse_stored({ config.script, config.experiment, config.options }, run.path)
  return definitions.find(config.script or config.experiment)
end

--- The options that a run was set up with. Those that its env worked out are left for it to work out again.
---@param run run.Run
---@return table
function Instance.options_of(run)
  local stored = tables.merge(run.config.options)
  for _, key in ipairs(run.config.derived or {}) do
    stored[key] = nil
  end
  return stored
end

--- Runs the experiment's `setup`.
function Instance:set_up()
  local experiment = self.experiment
  for _, method in ipairs { "setup", "iterate" } do
    if type(experiment[method]) ~= "function" then
      fail("%s: the method %s() is missing", experiment.declaration.name, method)
    end
  end
  experiment:setup()
  self.snapshot, self.settled = store.Snapshot(experiment), store.copy(tables.merge(experiment.options))
end

--- Whether there is something to score policies on.
---@return boolean
function Instance:can_score()
  local experiment = self.experiment
  return class.is_instance(experiment.env, class.known["envs.Env"] or {})
    or not experiment.env and settings.env_of(experiment.declaration, experiment.options) ~= nil
end

--- Records the env that saved weights are to be scored on.
---@param env any
function Instance:note_env(env)
  if not class.is_instance(env, class.known["envs.Env"] or {}) then return end
  self.run.config.env = configs.plain { name = env.definition, options = env.given }
  local spaces = env.spaces
  self.run.config.spaces =
    { observation = spaces.observation, groups = spaces.groups, low = spaces.low, high = spaces.high }
  local names = naming.given(env)
  self.run.config.names = next(names) and names or nil
end

--- Fails unless each limit names one of the env's metrics, and some figure could keep them all.
---@param experiment run.Experiment
---@param metric run.Metric.options
local function check_limits(experiment, metric)
  for name, bound in pairs(metric.at_least or {}) do
    if bound > ((metric.at_most or {})[name] or math.huge) then
      fail("at_least.%s is above at_most.%s, so nothing can keep both", name, name)
    end
  end
  local list = limits.of(metric)
  for _, limit in ipairs(list) do
    if math.abs(limit.bound) == math.huge then fail("nothing can keep %s", limits.spelled(limit)) end
  end
  if not list[1] or experiment.declaration.metric then return end -- with a headline of its own, it may have others too
  local env = experiment:make_env { purpose = "validation", copies = EPISODES_TO_SEE_METRICS }
  local known = evaluator.metric_names(Scoreboard(metric), env, { settings = experiment:scoring_settings() })
  for _, limit in ipairs(known and list or {}) do
    if not tables.find(assert(known), limit.metric) then
      local suggestion = text.suggest(limit.metric, assert(known))
      fail("%s.%s: %s has no metric %s; %s", limit.side, limit.metric, env.name, text.show(limit.metric), suggestion)
    end
  end
end

--- Completes the config. It makes the test env, so that a bad `eval.` option is refused before any work.
---@param digests? table<string, string> those of its files that are known
function Instance:describe(digests)
  local experiment, config = self.experiment, self.run.config
  local is_scored = experiment.declaration.metric or self:can_score()
  config.metric = is_scored and Experiment.headline_metric(experiment) or nil
  for key in pairs(is_scored and {} or experiment.options) do
    if limits.read_key(key) then fail("%s has no env and no metric, so %s limits nothing", config.experiment, key) end
  end
  if self:can_score() then
    local test = experiment:make_env { purpose = "test", copies = 1 }
    local env = experiment.env or experiment:make_env()
    local chosen = settings.baselines(experiment.declaration, experiment.options)
    if chosen then test:baselines(chosen) end
    local insists = settings.exact(experiment.declaration, experiment.options) == true and config.command ~= "task"
    if insists and exact.is_general(test) then exact.insist(test, self.run.quiet) end
    check_limits(experiment, config.metric)
    self:note_env(env)
    for _, option in ipairs(settings.env_schema(env.definition)) do
      local key = settings.env_key(experiment.declaration, option.name)
      if config.options[key] == nil and env.options[option.name] ~= nil and options.find(self.schema, key) then
        config.options[key], config.derived = env.options[option.name], tables.join(config.derived or {}, { key })
      end
    end
  end
  config.digests = inputs.digests(experiment, self.schema, digests)
end

--- Makes the folder.
---@param parent string
---@param name string
function Instance:begin(parent, name)
  self.run:make(self.controls.out, parent, name)
  Instance.accepted = true
  for _, remark in ipairs(self.remarks) do
    self.run:say("%s", remark)
  end
end

--- What a checkpoint holds.
---@param progress table
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function Instance:capture(progress)
  local changed = {}
  for name, value in pairs(self.experiment.options) do
    if not tables.equal(value, self.settled[name]) then changed[name] = value end
  end
  return checkpoints.capture(
    self.experiment,
    self.snapshot,
    tables.merge(progress, { options = next(changed) and configs.plain(changed) })
  )
end

---@param path string
---@return table progress
function Instance:restore(path)
  local progress = checkpoints.restore(path, sharing.own_part(self.snapshot))
  for name, value in pairs(progress.options or {}) do
    self.experiment.options[name] = value
  end
  progress.options = nil
  return progress
end

--- A copy of a policy that is ready to be scored. A bare network is read as one that gives logits.
---@param policy? any the experiment's unless given
---@return rl.Policy|rl.Rule|nil
function Instance:policy_to_score(policy)
  local experiment = self.experiment
  policy = store.copy(policy or experiment.policy, { experiment, experiment.env })
  if class.is_instance(policy, nn.Module) and not policy.act then
    policy = rl.Policy { network = policy, spaces = self.run.config.spaces, rng = 1 }
  end
  if class.is_instance(policy, nn.Module) then policy:eval() end
  local greedy = experiment.options["eval.greedy"]
  if policy and type(greedy) == "boolean" then policy.greedy = greedy end
  return policy
end

--- The scoreboard that the experiment scores on.
---@return run.Scoreboard
function Instance:scoreboard()
  local scores = Experiment.scoreboard(self.experiment)
  scores.caveats = tables.join(self.caveats)
  return scores
end

--- Has the experiment score a policy beside the baselines.
---@param scores run.Scoreboard
---@param policy? rl.Policy|rl.Rule
function Instance:score(scores, policy)
  self.experiment:score(scores, policy)
  if scores.defaults.baselines and not scores.played then
    scores:note("The option baselines changes nothing here, as %s scores in its own way.", self.run.config.experiment)
  end
  if scores.greedy == nil and type(policy) == "table" then scores.greedy = policy.greedy == true end
end

--- What readers and envs have had to say.
---@return string[]
function Instance:remarks_made() return self.remarks end

--- Writes the results, with what readers and envs have had to say.
---@param scores run.Scoreboard
function Instance:record(scores)
  scores.notes = tables.join(self.remarks, scores.notes)
  self.run:record(scores)
end

--- Scores the policy beside the baselines, and writes the results and the report.
---@param policy? rl.Policy|rl.Rule
function Instance:conclude(policy)
  local experiment, run = self.experiment, self.run
  if run.config.metric and (self:can_score() or experiment.score ~= Experiment.score) then
    local scores = self:scoreboard()
    self:score(scores, policy)
    if scores.trial then portrait.draw(scores.trial, run) end
    for _, name in ipairs(class.is_instance(experiment.limits, rl.Limits) and experiment.limits.unseen or {}) do
      scores:note("The learner could not aim at the limit on %s, as an episode of training does not give it.", name)
    end
    local cause = run.config.command == "run" and diagnose(scores, run)
    if cause then table.insert(scores.caveats, 1, cause) end
    self:record(scores)
  end
  if experiment.report then experiment:report(policy) end
  run:report()
end

--- The path of the checkpoint that `weights=` and `checkpoint=` name.
---@param sources table
---@return string?
function Instance.weights_path(sources)
  if sources.checkpoint and not sources.weights then
    fail("checkpoint picks among the checkpoints of weights=RUN; eval.checkpoint picks the one to score")
  end
  if files.kind(sources.weights or "") == "file" then return sources.weights end
  return sources.weights and folders.open(sources.weights):checkpoint(sources.checkpoint)
end

--- The options that a command starts from: those given, over those of `config=RUN`.
---@param definition run.Experiment
---@param given table
---@param source? string
---@return table
function Instance.starting_options(definition, given, source)
  if not source then return given end
  local run = folders.open((source:gsub("/?config%.json$", "")))
  -- Another problem or recipe brings its own values, so only what the user gave that run still holds.
  local stored, renamed = run.config.options, false
  for _, key in ipairs { "preset", "recipe", "env" } do
    renamed = renamed or given[key] and given[key] ~= stored[key]
  end
  local base = tables.merge(renamed and run.config.given or Instance.options_of(run))
  for key, value in pairs(base) do
    if given[key] == nil then scripts.refuse_stored(value, run.path) end
  end
  local env = definition.declaration.env or given.env or base.env
  local known = tables.pluck(settings.schema(definition.declaration, env), "name")
  for key in pairs(base) do
    local is_of_env = key:find("^eval%.") or limits.read_key(key)
    if not (tables.find(known, key) or is_of_env and not given.env) then base[key] = nil end
  end
  if given.iterations then base.total_steps = nil end -- which would take its place
  return tables.merge(base, given)
end

return Instance
