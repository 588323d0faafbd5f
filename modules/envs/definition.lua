--- Declaring environments, and finding them by name.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local recorded = require "sojourn.envs.recorded"
local remarks = require "sojourn.core.remarks"
local scripts = require "sojourn.core.scripts"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = options.checker(...)

---@class sojourn.envs
local envs = {}

---@class envs.define.options
---@field name string The name by which `envs.make` and `env=` know it.
---@field description? string One line for `sojourn list` and the help. Default: "".
---@field options? table Its options, each as `name = default`, or as `{ name, default, type, help }`. Default: {}.
---@field presets? table<string, table> Named sets of options. Default: {}.
---@field preset? string The preset that holds unless another is asked for.
---@field objective? "return"|"average" What counts: an episode's total reward, or reward per unit of time.
--- Default: "return".
---@field reports_cost? boolean Whether rewards are costs with a minus sign. The headline is then `cost`, which is the
--- objective without that sign, and `exact_cost` where it can be solved.
---@field metric? table The headline figure, if it is one of the env's own metrics: see `run.Metric.options`.
---@field at_most? table<string, number> Limits on its metrics that every run keeps, as `{ late = 0.05 }`.
---@field at_least? table<string, number> Limits of the same kind, from below.
---@field running_metrics? boolean Whether `metrics()` may also be asked for the figures so far in mid-episode, which
--- lets a learner keep limits sooner. That is tried first, and not done if it fails or changes the episode.
--- Default: true.
---@field needs_memory? boolean Whether the observation hides so much that agents should default to a recurrent policy.
---@field recorded? table Declares that its episodes are recorded inputs, such as files of measurements: see
--- `envs.Recorded.options`.
---@field scoring? table Hooks for a better way to score policies than playing episodes: see `envs.Scoring.options`.

--- What an env may know about scoring. All of it is optional, and every agent gets it.
---@public
---@class envs.Scoring.options
---@field episodes? Count The default of `eval.episodes`.
---@field validation_episodes? Count The default of `validation_episodes`.
---@field steady? boolean Whether an average is meant to be that of the long run. Say no where an episode is a day with
--- its busy hours: its parts may then differ, and it is never lengthened. Default: true.
---@field without_learning? fun(options: table): table The options to change when rules alone are scored.
---@field prepare? fun(trial: run.Trial) Runs before the other hooks.
---@field rules? fun(trial: run.Trial): string[] The baselines to play, if not those that the env lists.
---@field estimate? fun(trial: run.Trial, entrant: run.Entrant): run.Estimate? Plays a policy. Nil leaves that to
--- `trial:simulate`.
---@field review? fun(trial: run.Trial, entrant: run.Entrant, estimate: run.Estimate, changes: table?): run.Estimate
--- Amends what `trial:simulate` has found under those changes to the env's options.
---@field optimum? fun(trial: run.Trial): number?, any The best value and its policy; or nil, and why not.
---@field exact? fun(trial: run.Trial, entrant: run.Entrant): number?, string? The exact value; or nil, and why not
--- if that is worth saying. An exact figure is shown only if the simulation agrees with it.
---@field report? fun(trial: run.Trial) Adds notes to `trial.scores`, and pictures to `trial.run` if there is one.

--- A simpler problem that another experiment learns quickly, and how its policy acts in this env.
---@public
---@class envs.Approximation
---@field about string What it is, as a phrase.
---@field experiment string The experiment that learns it.
---@field options table The options of that experiment, with the `iterations` of a normal effort.
---@field observations Tensor [its numbers, this env's]: its observation as a linear function of this one.
---@field choices? integer[] For each of this env's choices, the one of its own that stands for it, or 0 for one that is
--- never to be taken. By default they are the same.

--- The class of one copy. Give it these methods; `observe`, `step` and `spaces` are required:
---
--- - `setup()` runs once, before all else.
--- - `spaces()` returns `envs.Spaces.options`.
--- - `reset()` starts an episode.
--- - `observe()` returns a list of numbers, a list of rows or a tensor.
--- - `mask()` returns a boolean for each action, the groups one after another. Where one agent makes one choice, it may
---   return how many of the first actions are legal instead.
--- - `step(action)` returns the reward, whether the episode has terminated, and the duration if it is not 1. With
---   `"truncated"` as the second result, the episode is cut off as by a time limit.
--- - `metrics()` returns named figures of the episode. A pair such as `{ late_calls, calls }` is a ratio that is pooled
---   over episodes.
--- - `active()` returns, for each agent, whether it is present.
--- - `state_key()` returns what `sojourn solve` needs, beside the observation and the mask, to tell states apart.
--- - `within_bounds()` returns whether `sojourn solve` is to consider the present state.
--- - `may_be_optimal(action)` returns whether it is to consider an action there. Other policies may still take it.
--- - `transition(action, outcome)` does what `step` does under the luck of one outcome, counted from 1. It returns that
---   outcome's chance and then what `step` returns, or nil after the last. `sojourn solve` then uses it for `step`.
--- - `approximation()` may return an `envs.Approximation`, whose policy `auto` then tries too.
--- - `render(state)` returns a picture as text, from one copy's part of `env:get_state()`.
---
--- With several agents, actions, observations, masks and rewards are lists with an entry for each. A copy's state is
--- the plain data on `self`. An environment written in C has `simulator()` in place of those from `reset` to `active`.
---
--- A rule to compare with is `function Definition.baselines:name()`, which returns an action from the copy's state. Or
--- it is a table of `envs.Baseline.options`.
---@class envs.Definition
---@field options table The env's options, with every default filled in.
---@field rng Stream The episode's own. Draw from it whatever the action is, so that all policies meet the same luck.
---@field baselines table<string, any> Its rules, by name.
---@field declaration table What `envs.define` was given.
---@field [string] any The state of this copy.
local Definition = class.define "envs.Definition"

--- A further stream of this episode, which draws from `self.rng` and other names do not disturb.
---@param name string|integer
---@return Stream
function Definition:stream(name)
  local streams = self.random_streams
  streams[name] = streams[name] or self.rng:split(name)
  return streams[name]
end

--- The recorded input of the present episode, or nil if the env has none. It is shared, so leave it as it is.
---@return any
function Definition:input()
  local inputs = recorded.by_options[self.options]
  return inputs and inputs.data[self.input_number]
end

--- Tells the user of those of some options that have been changed from their defaults, although they have no effect:
--- `self:note_unused({ "mean_gap" }, "with a trace")`, in `setup`.
---@param names string[]
---@param when string ends the sentence "The env does not use mean_gap".
function Definition:note_unused(names, when)
  local declaration = self.declaration
  local usual =
    options.resolve(declaration.schema, declaration.presets[self.options.preset or false] or {}, declaration.name)
  usual.preset = declaration.preset
  local changed = tables.filter(
    types.check(names, "string[]", "note_unused: the names"),
    function(name) return not tables.equal(self.options[name], usual[name]) end
  )
  types.check(when, "string", "note_unused: when")
  if changed[1] then
    remarks.add("The env %s does not use %s %s.", declaration.name, table.concat(changed, " or "), when)
  end
end

---@type table<string, envs.Definition>
local defined = {}
local shipped = scripts.shipped("^sojourn%.envs%.([%w_]+)%.env$", "^sojourn%.envs%.diagnostic%.([%w_]+)$")
local RESERVED = { "copies", "seed", "purpose", "preset" }

--- Declares an environment, which `envs.make` then knows by its name.
---@param declared envs.define.options
---@return envs.Definition
function envs.define(declared)
  local declaration = resolve("envs.define", declared)
  local place = "envs.define: " .. declaration.name
  declaration.schema = options.declare(declaration.options, place)
  declaration.scoring = resolve("envs.Scoring", declaration.scoring, place .. ": scoring")
  if declaration.recorded then recorded.declare(declaration, place) end
  for _, name in ipairs(RESERVED) do
    if options.find(declaration.schema, name) then
      fail("%s: every env has the option %s; pick another name", place, name)
    end
  end
  for _, name in ipairs(tables.sorted_keys(declaration.presets)) do
    options.resolve(declaration.schema, declaration.presets[name], ("%s: preset %s"):format(place, name))
  end
  declaration.metric = declaration.metric
    or declaration.reports_cost and { name = "cost", direction = "lower" }
    or { name = declaration.objective == "average" and "reward_rate" or "return", direction = "higher" }
  declaration.metric = limits.added(declaration.metric, declaration)

  local definition = class.define("env " .. declaration.name, Definition)
  definition.declaration, definition.baselines = declaration, {}
  defined[declaration.name] = definition
  return definition
end

--- The names of the environments that ship, and of those defined since.
---@return string[]
function envs.list() return tables.sorted_keys(tables.merge(shipped, defined)) end

--- The definition that a name stands for: a shipped env, a Lua file, a shared library (`./my_env.so`), a Python file
--- or one of Gymnasium's envs (`gym:Acrobot-v1`).
---@param name string|envs.Definition
---@return envs.Definition
function envs.find(name)
  if class.extends(name, Definition) then
    return name --[[@as envs.Definition]]
  end
  if scripts.is_python(name) then
    return require("sojourn.envs.gym").find(name --[[@as string]])
  end
  if scripts.is_library(name) then
    return require("sojourn.envs.external").load(name --[[@as string]])
  end
  if scripts.is_path(name) then
    local definition, path = scripts.load(name --[[@as string]])
    if not class.extends(definition, Definition) then
      fail("%s must return what envs.define made, got %s", name, text.show(definition))
    end
    definition.declaration.path = path
    return definition
  end
  if not (defined[name or false] or shipped[name or false]) then
    fail("unknown env %s; %s", text.show(name), text.suggest(name, envs.list()))
  end
  return defined[name] or require(shipped[name])
end

return envs
