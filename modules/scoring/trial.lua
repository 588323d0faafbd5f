--- Some policies on one env's inputs, measured as that env would have it.
local Policy = require("sojourn.rl").Policy
local Progress = require("sojourn.scoring.progress").Progress
local apart = require "sojourn.scoring.apart"
local class = require "sojourn.core.class"
local simulation = require "sojourn.scoring.simulation"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"

---@class sojourn.run
local run = {}

--- Work that is over sooner shows no progress.
local SECONDS_UNSEEN = 2

--- A policy that is to be scored.
---@public
---@class run.Entrant
---@field name string The name of the policy.
---@field role "learned"|"baseline"|"bound" Whether it is learned, a rival, or a bound such as the optimum.
---@field policy_for fun(env: envs.Env): rl.Policy|rl.Rule Gives the policy for an env. A rule reads the state of the
--- env that it was made for.
---@field estimate? run.Estimate What playing it has shown, once it has been played.
---@field exact? number Its exact figure, if it has one.
---@field package learned? any The policy itself, unless it is one of the env's rules.
---@field is_optimum? boolean Whether it comes from a solve.

--- What playing a policy has shown.
---@public
---@class run.Estimate
---@field figures? table<string, stats.Samples> For each metric, a sample from each input. None if it is unstable.
---@field averages? boolean Whether each sample is the average of a long run, so that fewer are enough.
---@field rounding? number The share of a figure by which its interval is wide at least, on each side.
---@field drifting? boolean Whether the early and late parts of the runs differ.
---@field doubts? table<string, string> For some metrics, why the interval is unsafe, as a clause.
---@field by_episode? table<string, number[]> Each episode's own figures, where those are not the samples.
---@field steps? integer|false The steps of the env that it took, if it came from `simulate`.

--- What an env's hooks for scoring are given. They may keep on it what they like.
---@public
---@class run.Trial
---@field env envs.Env The env, whose purpose is `test`, or `validation` for tuning and for choosing a checkpoint.
---@field episodes integer How many episodes each policy is to play.
---@field is_whole? boolean Whether `episodes` are all the inputs that there are. `prepare` may set both.
---@field settings table What the experiment has to tell the hooks.
---@field scores run.Scoreboard Where the figures and the notes go.
---@field run? run.Run Where pictures and files go.
---@field baselines? string[] The rules that were chosen, unless all are to be played.
---@field entrants run.Entrant[] The learned policy first, if there is one.
---@field hooks envs.Scoring.options The env's hooks.
---@field solved? mdp.SolvedEnv What the general solver has found, if it has solved the env.
---@field package bar? { progress: run.Progress, started: number, done: integer, total: integer, doing: string }
---@field [string] any Whatever the hooks keep on it.
---@overload fun(scores: run.Scoreboard, env: envs.Env, episodes: integer, options: table): run.Trial
local Trial = class.define "run.Trial"
run.Trial, Trial.__constant = Trial, true

---@package
function Trial:init(scores, env, episodes, options)
  local declaration = env.definition.declaration
  self.scores, self.env, self.episodes, self.entrants = scores, env, episodes, {}
  self.settings, self.run, self.baselines = options.settings or {}, options.run, options.baselines
  -- The hooks know how to measure the env's own headline, and no other.
  self.hooks = scores.metric.name == declaration.metric.name and declaration.scoring or {}
  if env.inputs and env.options.purpose == "test" then
    self.episodes, self.is_whole = #env.inputs.data, true
    if env.copies > self.episodes then self.env = env:remake { copies = self.episodes } end
  end
  if self.hooks.prepare then self.hooks.prepare(self) end
end

--- A trial like this one, on another number of episodes.
---@nodoc
---@param episodes integer
---@param env? envs.Env in place of its own
---@return run.Trial
function Trial:with_episodes(episodes, env)
  return Trial(self.scores, env or self.env, episodes, { settings = self.settings, baselines = self.baselines })
end

--- Shows, on stderr, how far the work on the present policy has come. A long estimate calls it now and then.
---@param share number from 0 to 1
function Trial:progress(share)
  local bar = self.bar
  if not bar or system.wall_seconds() - bar.started < SECONDS_UNSEEN then return end
  bar.progress:update(math.min(99, math.floor(100 * (bar.done + math.min(share, 1)) / bar.total)), bar.doing)
end

--- Starts to show the progress of some pieces of work, each of which begins with `announce`.
---@nodoc
---@param total integer
---@param others run.Trial[] those that share the work
---@return run.Progress? # to close
function Trial:show_progress(total, others)
  if not self.run or self.run.quiet then return nil end
  self.bar = { progress = Progress(100), started = system.wall_seconds(), done = -1, total = total, doing = "" }
  for _, other in ipairs(others) do
    other.bar = self.bar
  end
  return self.bar.progress
end

---@nodoc
---@param doing string
function Trial:announce(doing)
  if self.bar then
    self.bar.done, self.bar.doing = self.bar.done + 1, doing
  end
  self:progress(0)
end

---@param trial run.Trial
---@param env envs.Env
---@param entrant run.Entrant
---@param on_progress fun(share: number)
---@return run.Estimate
local function play(trial, env, entrant, on_progress)
  local is_steady, started =
    env.objective == "average" and env.definition.declaration.scoring.steady, system.wall_seconds()
  local estimate = simulation.estimate(env, entrant.policy_for(env), {
    episodes = trial.episodes,
    checks_settling = is_steady and env.options.purpose == "test",
    on_progress = on_progress,
  })
  apart.note_pace(env, (system.wall_seconds() - started) / trial.episodes)
  return estimate
end

--- Plays episodes, as is done for an env with no estimator of its own.
---@param entrant run.Entrant
---@param changes? table options of the env for this once
---@return run.Estimate
function Trial:simulate(entrant, changes)
  local env = changes and self.env:remake(changes) or self.env
  local estimate = play(self, env, entrant, function(share) self:progress(share) end)
  return self.hooks.review and self.hooks.review(self, entrant, estimate, changes) or estimate
end

--- Plays a policy by the env's estimator, or else by `simulate`.
---@param entrant run.Entrant
---@return run.Estimate
function Trial:estimate(entrant)
  local estimate = self.hooks.estimate and self.hooks.estimate(self, entrant)
  if estimate then return tables.merge(estimate, { steps = false }) end
  return self:simulate(entrant)
end

--- Whether some policies could play in copies of this process. A script's own kind of policy may be keeping notes.
---@param trial run.Trial
---@param entrants run.Entrant[]
---@return boolean
local function may_play_apart(trial, entrants)
  if not (trial.env.script and entrants[2]) or trial.env.driver then return false end
  if trial.hooks.estimate or trial.hooks.review then return false end
  for _, entrant in ipairs(entrants) do
    if entrant.learned and not class.is_instance(entrant.learned, Policy) then return false end
  end
  return true
end

--- As `estimate` for each of some policies, on several cores where that changes no result.
---@nodoc
---@param entrants run.Entrant[]
---@param doing? string for the progress, which goes on by one piece of work for each if this is given
---@return run.Estimate[]
function Trial:estimate_all(entrants, doing)
  local env, estimates, is_free = self.env, {}, may_play_apart(self, entrants)
  local streams = tables.map(entrants, function(entrant) return entrant.learned and entrant.learned.rng or false end)
  local announced = 0
  local function reach(done)
    while doing and announced <= done do
      announced = announced + 1
      self:announce(("%s %s"):format(doing, entrants[announced].name))
    end
    self:progress(0)
  end
  while #estimates < #entrants do
    local done = #estimates
    reach(done)
    if is_free and apart.pays(env, #entrants - done, self.episodes) then
      local function play_one(index)
        return play(self, env, entrants[done + index], function() end)
      end
      local played = apart.play(env, #entrants - done, self.episodes, play_one, function(more) reach(done + more) end)
      estimates = tables.join(estimates, played)
    else
      estimates[done + 1] = self:estimate(entrants[done + 1])
    end
  end
  reach(#entrants - 1)
  if not is_free then return estimates end
  -- The env and the policies are left alike, wherever they have played.
  apart.rewind(env)
  for index, entrant in ipairs(entrants) do
    if entrant.learned then entrant.learned:reset(streams[index] or nil, env) end
  end
  return estimates
end

return run
