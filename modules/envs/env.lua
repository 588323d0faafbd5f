--- A batch of copies of an environment.
local baselines = require "sojourn.envs.baselines"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local find = require("sojourn.envs.definition").find
local naming = require "sojourn.envs.names"
local native = require "sojourn.envs.native"
local options = require "sojourn.core.options"
local random = require "sojourn.random"
local recorded = require "sojourn.envs.recorded"
local recordings = require "sojourn.envs.recordings"
local scripted = require "sojourn.envs.scripted"
local scripts = require "sojourn.core.scripts"
local sharing = require "sojourn.envs.sharing"
local stalls = require "sojourn.envs.stalls"
local store = require "sojourn.store"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = options.checker(...)

---@class sojourn.envs
local envs = {}

--- What an environment's `spaces()` returns.
---@class envs.Spaces.options
---@field observation? Count|Count[] A vector's length, or a matrix's rows and columns.
---@field actions? Count|table The number of choices; or a list of them, one for each group; or `{ low =, high = }` for
--- a vector of real numbers.
---@field picture? Count[] How the observation's numbers read as a picture, for convolutions: rows and columns, or
--- channels, rows and columns.
---@field agents? Count The number of agents. They share one policy, and each has a row of the batch. Default: 1.
---@field max_steps? Count An episode is cut off after so many steps.
---@field max_time? Positive An episode is cut off when its durations add up to this.
---@field warmup? NonNegative The time at the start of an episode that its reward rate leaves out.
---@field observation_names? string[] A name for each number; or, for a matrix, for each column.
---@field action_names? string[] A name for each choice, the groups one after another; or for each real number.
---@field group_names? string[] A name for each group of choices.

--- What an env takes and gives.
---@class envs.Spaces
---@field observation integer[] The shape of one row's observation.
---@field actions integer The width of the mask, or of a vector of real numbers.
---@field picture? integer[] The shape that those numbers have as a picture, if they are one.
---@field groups? integer[] The size of each group, if there is a choice in each.
---@field low? number[] The lower bounds of real actions. An action beyond them is clipped.
---@field high? number[] Their upper bounds.
---@field agents integer The number of agents in a copy.
---@field masked boolean Whether some actions may be illegal.
---@field partial? boolean Whether some agents may be absent.
---@field max_steps? integer The steps after which an episode is cut off.
---@field max_time? number The time after which it is cut off.
---@field warmup? number The time at its start that the reward rate leaves out.

--- What comes with an observation. Each tensor has a row for each row of the env.
---@class envs.Info
---@field mask? Tensor The legal actions.
---@field active? Tensor The agents that are present.
---@field duration? Tensor How long the last step took.
---@field episode_start? Tensor The rows whose observation is the first of an episode. Nil if there are none.
---@field final_observation? Tensor What followed the step in every row, before any reset. Nil if no episode ended.
---@field final_mask? Tensor The legal actions that go with `final_observation`.
---@field episodes? envs.Episode[] The episodes that have just ended.

--- What is known of an episode that has ended. With several agents, rewards are the mean over those present.
---@class envs.Episode
---@field copy integer The copy that played it.
---@field input integer Its number, which keys its random streams.
---@field steps integer The number of its steps.
---@field time number The sum of their durations.
---@field total_reward number The sum of their rewards.
---@field reward_rate number Reward per unit of time, after the warm-up.
---@field metrics? table<string, number> The env's own figures of it.
---@field ratios? table<string, number[]> The total and the count of each of those that is a pooled ratio.

--- Copy c plays the episodes numbered c, c + copies and so on. Their random streams depend on the seed, the purpose
--- and that number, and never on the policy.
---@class envs.Env
---@field name string The name of the env.
---@field options table Its options, with every default filled in.
---@field spaces envs.Spaces What it takes and gives.
---@field copies integer How many copies are stepped together.
---@field rows integer Copies times agents.
---@field objective "return"|"average" Whether an episode's total reward counts, or the reward per unit of time.
---@field needs_memory? boolean Whether agents should default to a recurrent policy.
---@field total_steps integer The steps that all the copies have made together.
---@field logged_steps? integer Those of them that a run has counted.
---@field definition envs.Definition What `envs.define` made for it.
---@field model envs.Definition The first copy's instance, with what its `setup` made.
---@field given table The options as they were given.
---@field inputs? envs.Inputs The recorded ones of its purpose. Episode 1 plays the first, and after the last they go
--- round.
---@field script? envs.Script The instances, if the env is written in Lua.
---@field driver? gym.Driver What steps its copies, if they are in Python.
---@field package inputs_before? integer Its episodes are numbered from after this.
---@field package shown? envs.Shown
---@field package snapshot? store.Snapshot Of the instances as `setup` left them.
---@field batch any The native batch, for the binding of an env written in C.
local Env = class.define "envs.Env"

local COMMON = options.declare({
  { "copies", 1, "Count", "How many copies are stepped together." },
  { "seed", 1, "integer", "The seed of every random stream." },
  {
    "purpose",
    "training",
    { "training", "validation", "test" },
    "What the episodes are for. Each purpose has inputs of its own.",
  },
  { "max_steps", nil, "Count", "Cuts an episode off after so many steps, in place of the env's own limit." },
  { "max_time", nil, "Positive", "Cuts an episode off after so much time, in place of the env's own limit." },
  {
    "warmup",
    nil,
    "NonNegative",
    "The time at an episode's start that the reward rate leaves out, in place of the env's own.",
  },
}, "envs.make")

--- Every option that `envs.make` takes for an environment.
---@param name string|envs.Definition
---@return options.Option[]
function envs.options(name)
  local declaration = find(name).declaration
  local presets = tables.sorted_keys(declaration.presets)
  local common = tables.filter(COMMON, function(option) return not options.find(declaration.schema, option.name) end)
  local preset =
    { name = "preset", default = declaration.preset, type = presets, help = "The named problem to start from." }
  return tables.join(#presets > 0 and { preset } or {}, declaration.schema, common)
end

---@param picture integer[]
---@param env envs.Env
---@return integer[]
local function checked_picture(picture, env)
  local observation = env.spaces.observation
  local numbers = observation[1] * (observation[2] or 1)
  if #picture < 2 or #picture > 3 or picture[1] * picture[2] * (picture[3] or 1) ~= numbers then
    fail(
      "%s: spaces(): picture must have 2 or 3 sizes whose product is %d, got %s",
      env.name,
      numbers,
      text.show(picture)
    )
  end
  return picture
end

---@package
function Env:take_inputs()
  local declaration, settings = self.definition.declaration, self.options
  if self.definition.simulator then fail("%s: recorded inputs are for an env in Lua", self.name) end
  for _, name in ipairs { declaration.recorded.option, recorded.test_option(declaration.recorded) } do
    if type(settings[name]) == "table" then
      self.given[name] = recordings.kept_out(self.given[name] or settings[name])
      settings[name] = self.given[name]
    end
  end
  self.inputs = recorded.inputs_for(declaration, settings)
  recorded.by_options[settings] = self.inputs
end

---@package
function Env:init(definition, given)
  local declaration, schema = definition.declaration, envs.options(definition)
  local preset = options.resolve(schema, given, declaration.name).preset
  local settings = options.resolve(schema, tables.merge(declaration.presets[preset or false], given), declaration.name)
  self.name, self.definition, self.objective = declaration.name, definition, declaration.objective
  self.needs_memory = declaration.needs_memory
  self.given, self.options, self.copies, self.total_steps = tables.merge(given), settings, settings.copies, 0
  if self.copies > 1 << 20 then fail("%s: copies must be at most %d, got %d", self.name, 1 << 20, self.copies) end
  if declaration.recorded then self:take_inputs() end

  local instances, stream = {}, random.new(settings.seed, "env", settings.purpose)
  for index = 1, definition.simulator and 1 or self.copies do
    -- What `setup` draws is part of the problem, so it is the same in every copy and for every purpose.
    local instance = { options = settings, rng = random.new(settings.seed, "env", "setup"), random_streams = {} }
    instances[index] = setmetatable(instance, definition)
    if definition.setup then instance:setup() end
  end
  self.model, self.driver = instances[1], declaration.start_driver and declaration.start_driver(self, instances)
  if not definition.spaces then fail("%s: the method spaces() is missing", self.name) end
  local spaces, limits = resolve("envs.Spaces", self.model:spaces(), self.name .. ": spaces()"), {}
  for _, limit in ipairs { "max_steps", "max_time", "warmup" } do
    limits[limit] = not options.find(declaration.schema, limit) and settings[limit] or spaces[limit]
  end
  if self.objective == "average" and not (limits.max_time or limits.max_steps) then
    fail("%s: an average objective needs max_time or max_steps from spaces()", self.name)
  elseif limits.warmup and limits.warmup >= (limits.max_time or math.huge) then
    fail("%s: warmup must be below max_time, got %s and %s", self.name, limits.warmup, limits.max_time)
  end

  local simulator = definition.simulator and self.model:simulator()
  if not simulator then
    spaces.masked = self.driver and self.driver.described.is_masked
    simulator, self.script = scripted.simulator(instances, spaces)
  end
  self.batch =
    native.batch(simulator, tables.merge(limits, { name = self.name, copies = self.copies, stream = stream }))
  self.spaces = tables.merge(self.batch:spaces(), limits)
  self.spaces.picture = spaces.picture and checked_picture(spaces.picture, self)
  self.rows = self.copies * self.spaces.agents
  naming.keep(self, spaces)
  -- A training env may be made in mid-run, too late for the run's own snapshot to know what its `setup` made.
  if self.script and settings.purpose == "training" then self.snapshot = store.Snapshot(instances) end
end

--- An environment by its name, its `.lua` or `.so` file, or its definition. Beside its own options it takes `copies`
--- (1), `seed` (1), `purpose` (`training`, `validation` or `test`), `preset`, `max_steps`, `max_time` and `warmup`.
---@param name string|envs.Definition
---@param given? table
---@return envs.Env
function envs.make(name, given) return Env(find(name), given) end

--- The highest number of an episode that it has played a part of, or that came before its own.
---@package
---@return integer
function Env:last_input()
  local inputs = self.total_steps > 0 and self.batch:get_state().input
  return math.max(self.inputs_before or 0, inputs and inputs:max():item() or 0)
end

--- Makes a new training env go on to the episodes after those of an earlier one, which it would otherwise replay.
---@nodoc
---@param earlier any
---@return envs.Env self
function Env:follow(earlier)
  if not class.is_instance(earlier, Env) or earlier.options.seed ~= self.options.seed then return self end
  if self.options.purpose == "training" and earlier.options.purpose == "training" and earlier:last_input() > 0 then
    self.inputs_before = earlier:last_input()
  end
  return self
end

--- A new env like this one, but for some options. Another preset starts from that preset's values. In training, its
--- episodes are numbered on from those that this one has played, so a new task meets fresh inputs.
---@param changes table
---@return envs.Env
function Env:remake(changes)
  local kept = self.given
  if types.check(changes, "table", "remake: the changes").preset and changes.preset ~= self.options.preset then
    kept = { copies = kept.copies, seed = kept.seed, purpose = kept.purpose }
  end
  return Env(self.definition, tables.merge(kept, changes)):follow(self)
end

--- The batch checks the next actions against what a script last showed, and a snapshot must hold that too: a script
--- that is asked again may draw anew.
---@package
---@param observation Tensor
---@param info envs.Info
---@return Tensor observation
---@return envs.Info info
function Env:show(observation, info)
  if self.script and (info.mask or info.active) then
    self.shown = { mask = info.mask, active = info.active, total_steps = self.total_steps }
  end
  return observation, info
end

---@class envs.reset.options
---@field inputs? Tensor|Count[] The number of the episode that each copy is to play. Equal numbers meet equal luck.

--- Starts the next episode in every copy.
---@param given? envs.reset.options
---@return Tensor observation
---@return envs.Info info
function Env:reset(given)
  local inputs = resolve("envs.reset", given, "reset").inputs
  sharing.recall(self)
  if not inputs and self.inputs_before and not next(self.batch:get_state()) then
    inputs = tensor.range(self.inputs_before + 1, self.inputs_before + self.copies)
  end
  stalls.forget(self)
  return self:show(self.batch:reset(inputs))
end

--- Completes the episodes that have just ended.
---@param env envs.Env
---@param episodes envs.Episode[]
local function finish(env, episodes)
  stalls.check_ended(env, episodes)
  local finished = env.script and env.script.finished
  for _, episode in ipairs(episodes) do
    if finished then
      episode.metrics, finished[episode.copy] = finished[episode.copy], nil
    end
    if env.definition.declaration.reports_cost then
      local objective = env.objective == "average" and episode.reward_rate or episode.total_reward
      episode.metrics = tables.merge(episode.metrics, { cost = 0 - objective })
    end
    for name, value in pairs(episode.metrics or {}) do
      if type(value) == "table" then
        episode.ratios = episode.ratios or {}
        episode.metrics[name], episode.ratios[name] = value[1] / value[2], value
      end
    end
  end
end

--- Makes one step in every copy, and returns the observation, the reward, `terminated`, `truncated` and the info. Where
--- an episode ends, the observation is the first of the next, and `info.final_observation` has the last.
---@param actions Operand one for each row
---@return Tensor observation
---@return Tensor reward
---@return Tensor terminated
---@return Tensor truncated
---@return envs.Info info
function Env:step(actions)
  if self.driver then self.driver:step(self.batch:checked_actions(actions)) end
  local observation, reward, terminated, truncated, info = sharing.step(self, actions)
  self.total_steps = self.total_steps + self.copies
  self:show(observation, info)
  stalls.check(self, actions)
  if info.episodes then finish(self, info.episodes) end
  return observation, reward, terminated, truncated, info
end

--- The present observation again.
---@return Tensor observation
---@return envs.Info info
function Env:observe()
  sharing.recall(self)
  return self:show(self.batch:observe())
end

--- Lets the copies of an env in Lua step on all cores until the result is closed, as in
--- `local _ <close> = env:share_out()`. It changes no result. `rl.Collector` and `rl.play` do this by themselves, so it
--- is for a loop of your own.
---@param steps? Count those that it will make meanwhile, if that is known
---@return table?
function Env:share_out(steps)
  if steps then types.check(steps, "Count", "share_out: the steps") end
  return sharing.begin(self, steps)
end

--- The cores over which its copies were last shared out.
---@return integer count
---@return string? reason why it keeps to one, if it has been tried on more
function Env:cores() return sharing.cores(self) end

local BOOKKEEPING = { "input", "steps", "time", "total_reward", "scored_time", "scored_reward", "key" }

--- A copy of the state: each field with an entry for each copy, and under `batch` their episode numbers and clocks.
---@return table
function Env:get_state()
  sharing.recall(self)
  local fields, batch = self.batch:get_state(), {}
  if not next(fields) then fail("%s: call reset() first", self.name) end
  for _, name in ipairs(BOOKKEEPING) do
    batch[name], fields[name] = fields[name], nil
  end
  return tables.merge(self.script and scripted.get_state(self.script) or fields, { batch = batch })
end

--- Sets all the fields, or some: `env:set_state { jobs = 3 }` gives every copy that value.
---@param state table
---@return Tensor observation
---@return envs.Info info
function Env:set_state(state)
  local fields = tables.merge(types.check(state, "table", "set_state: the state"))
  fields.batch = nil
  types.check(state.batch or {}, "table", "set_state: the field batch")
  if not next(self.batch:get_state()) then self:reset() end
  local present = self:get_state()
  for _, name in ipairs(tables.sorted_keys(self.script and state.batch and {} or fields)) do
    if present[name] == nil then
      fail("set_state: %s has no field %s; %s", self.name, name, text.suggest(name, tables.sorted_keys(present)))
    end
  end
  if self.script then scripted.set_state(self.script, fields, state.batch ~= nil) end
  stalls.forget(self)
  return self:show(self.batch:set_state(tables.merge(not self.script and fields or nil, state.batch)))
end

--- Makes twins: the copies of each set of `count` take one state. That has its streams, so they meet the same luck.
---@param count Count
---@param source? envs.Env one like this, with a copy for each set; by default each set takes the state of its first
---@return Tensor observation
---@return envs.Info info
function Env:branch(count, source)
  source = types.check(source or self, "envs.Env", "branch: the source")
  sharing.recall(self)
  sharing.recall(source)
  local sets = self.copies // types.check(count, "Count", "branch: the count")
  if
    sets * count ~= self.copies or source ~= self and (source.copies ~= sets or source.definition ~= self.definition)
  then
    fail("branch: %d copies of %s cannot be sets of %d from %s", self.copies, self.name, count, tostring(source))
  end
  local origins = tensor.range(0, self.copies - 1) // count * (source == self and count or 1) + 1
  local fields = tables.map_values(
    source.batch:get_state(),
    function(values) return values:index_select(1, origins) end
  )
  if not next(fields) then fail("%s: call reset() first", self.name) end
  if not next(self.batch:get_state()) then self:reset() end
  if self.script then scripted.branch(self.script, source.script, origins:totable()) end
  stalls.forget(self)
  return self:show(self.batch:set_state(fields))
end

--- One copy's state as text.
---@param copy? Count 1 unless given
---@return string
function Env:render(copy)
  copy = types.check(copy or 1, "Count", "render: the copy")
  if copy > self.copies then fail("render: the copy must be from 1 to %d, got %d", self.copies, copy) end
  local function of_copy(fields)
    local own = {}
    for name, values in pairs(fields) do
      own[name] = name == "batch" and of_copy(values) or (type(values) == "table" and values or values:totable())[copy]
    end
    return own
  end
  local state, instance = of_copy(self:get_state()), self.script and self.script[copy] or self.model
  if instance.render then return instance:render(state) end
  state.batch, state.rng, state.random_streams = nil, nil, nil
  return text.columns(
    tables.map(tables.sorted_keys(state), function(name) return { tostring(name), text.show(state[name]) } end)
  )
end

--- What it calls its observations and actions.
---@return envs.Names
function Env:names() return naming.of(self) end

--- Observations, and the actions taken on them, as rows under their names. The prompt prints those as a table, and
--- `csv.write` takes them.
---@param observation Operand
---@param actions? Operand
---@return table[] rows
---@return string[] columns in their order
function Env:label(observation, actions) return naming.label(self, observation, actions) end

--- The rules that apply with these options, `random` among them, each with the parameters that it may be tuned over.
---@param names? string[] those to list, in place of all
---@return envs.Listed[]
function Env:baselines(names) return baselines.list(self, names and types.check(names, "string[]", "the baselines")) end

--- One of the env's rules, as a policy for this env.
---@param name string
---@param parameters? table
---@return rl.Rule
function Env:baseline(name, parameters) return baselines.policy(self, name, parameters) end

--- For a snapshot that this env came later than.
---@package
function Env:__save()
  sharing.recall(self)
  local declaration, state, instances = self.definition.declaration, nil, nil
  if self.snapshot then
    instances, state = { self.snapshot:capture() }, { batch = self.batch:get_state() }
  elseif next(self.batch:get_state()) then
    state = self:get_state()
  end
  return {
    instances = instances,
    name = declaration.path or declaration.name,
    given = self.given,
    state = state,
    total_steps = self.total_steps,
    logged_steps = self.logged_steps,
    inputs_before = self.inputs_before,
    shown = self.shown,
  }
end

---@package
function Env:__load()
  local saved = tables.merge(self)
  self.state, self.instances = nil, nil
  scripts.refuse_stored(types.check(saved.name, "string", "a saved env's name"))
  self:init(find(saved.name), saved.given)
  self.total_steps = types.check(saved.total_steps, "Natural", "a saved env's total_steps")
  if saved.instances and self.snapshot then
    if next(saved.state.batch) then self.batch:set_state(saved.state.batch) end
    self.snapshot:restore(table.unpack(saved.instances))
  elseif saved.state then
    self:set_state(saved.state)
    saved.state.batch = nil
    if self.script then scripted.set_state(self.script, saved.state, true) end -- again, as observe() may have drawn
  end
  self.shown = saved.shown
end

--- Gives the batch the masks that go with the restored instances.
---@package
function Env:__restored()
  if not (self.script and next(self.batch:get_state())) then return end
  local is_current = self.shown and self.shown.total_steps == self.total_steps -- not so in a file that lacks it
  scripted.show_again(self.script, self.batch, is_current and self.shown or nil)
end

---@package
function Env:__tostring()
  local spaces = self.spaces
  local actions = spaces.low and "real"
    or spaces.groups and "in groups of " .. text.show(spaces.groups)
    or "to choose from"
  return ("%s: %d %s%s, observations of shape %s, %d actions %s%s"):format(
    self.name,
    self.copies,
    self.copies == 1 and "copy" or "copies",
    spaces.agents > 1 and (" of %d agents"):format(spaces.agents) or "",
    text.show(spaces.observation),
    spaces.actions,
    actions,
    naming.describe(self)
  )
end

return envs
