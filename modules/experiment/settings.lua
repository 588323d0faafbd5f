--- An experiment's options: which there are, and what they come to. Keys are flat: "lr", "env.capacity", "eval.slots".
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local limits = require "sojourn.stats.limits"
local options = require "sojourn.core.options"
local recorded = require "sojourn.envs.recorded"
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

local settings = {}

--- These steer a command. They change no result and are not stored.
settings.CONTROLS = options.declare({
  { "out", nil, "Path", "The folder to write. By default it is a new numbered one in runs/." },
  {
    "threads",
    nil,
    "Count",
    "How many threads to use. By default there is one for each core. No result depends on it.",
  },
  { "quiet", false, "boolean", "Hides the progress." },
}, "run")

--- These say where a command starts from.
settings.SOURCES = options.declare({
  { "config", nil, "Path", "Starts from the options of this run." },
  { "weights", nil, "Path", "Starts from the weights of this run, or of this checkpoint file." },
  {
    "checkpoint",
    nil,
    '"latest"|"best"|Natural',
    "Which of the run's checkpoints to take. By default it is the one that the run scored.",
  },
}, "run")

local COMMON = options.declare({
  { "seed", 1, "integer", "The seed of every random stream." },
  { "iterations", 100, "Natural", "How many rounds of collecting and updating there are." },
  {
    "checkpoint_every",
    nil,
    "Natural",
    "A checkpoint is kept every so many iterations, by default a tenth of "
      .. "the run. With 0, only the first and the last are.",
  },
  {
    "validate_every",
    20,
    "Natural",
    "The policy is validated every so many iterations, to find the best checkpoint. With 0 it never is.",
  },
  {
    "validation_episodes",
    100,
    "Count",
    "How many episodes are played for each validation, and for each setting of a rule that is tuned.",
  },
  { "baselines", nil, "string[]", "The rules to compare with. By default all of the env's are played." },
  {
    "exact",
    "auto",
    'boolean|"auto"',
    "Whether to add the optimum and exact figures. With auto they are " .. "added if that takes a few seconds at most.",
  },
  { "eval.checkpoint", "latest", { "latest", "best" }, "Which checkpoint is scored as the learned policy." },
  { "eval.episodes", 1000, "Count", "How many test episodes each policy plays." },
  { "eval.max_episodes", nil, "Count", "Adds test episodes until the verdict is clear, or until there are so many." },
  { "eval.export_episodes", nil, "boolean", "Writes each policy's figures for each episode to test_episodes.csv." },
  {
    "eval.greedy",
    nil,
    'boolean|"auto"',
    "Whether the policy is scored on its likeliest actions. With auto it "
      .. "is, if that does better on validation inputs.",
  },
  { "eval.seed", nil, "integer", "The seed of the validation and test inputs. By default it is that of the run." },
}, "run")

--- How the help shows the options that may name any metric.
settings.LIMITS = options.declare({
  {
    "at_most.METRIC",
    nil,
    "number",
    "An upper limit on the mean of one of the env's metrics. With inf it lifts the env's own.",
  },
  { "at_least.METRIC", nil, "number", "A lower limit on such a mean. With -inf it lifts the env's own." },
}, "run")

local SYNONYMS = { ["env.preset"] = "preset", ["eval.baselines"] = "baselines", ["eval.exact"] = "exact" }
local SET_BY_THE_RUN = { copies = true, seed = true, purpose = true }

--- A copy of what a command was given, with `eval = { key = }` as "eval.key", and likewise for the limits.
---@param given? table
---@return table
function settings.flatten(given)
  local flat = tables.merge(types.check(given == nil and {} or given, "table", "the options"))
  for _, family in ipairs { "eval", "at_most", "at_least" } do
    for key, value in pairs(type(flat[family]) == "table" and flat[family] or {}) do
      flat[("%s.%s"):format(family, key)], flat[family] = value, nil
    end
  end
  return flat
end

--- The options that an env takes from a run, by its own names.
---@param env string|envs.Definition
---@return options.Option[]
function settings.env_schema(env)
  return tables.filter(sojourn.envs.options(env), function(option) return not SET_BY_THE_RUN[option.name] end)
end

--- The key under which a run holds an option of its env.
---@param declaration table
---@param name string
---@return string
function settings.env_key(declaration, name) return (declaration.env or name == "preset") and name or "env." .. name end

--- The env that the options name, if any, and its options for `envs.make`.
---@param declaration table
---@param values table
---@return string|envs.Definition|nil
---@return table
function settings.env_of(declaration, values)
  local name, given = declaration.env or values.env, { seed = values.seed, copies = values.copies }
  for _, option in ipairs(name and settings.env_schema(name) or {}) do
    given[option.name] = values[settings.env_key(declaration, option.name)]
  end
  local declared = name and sojourn.envs.find(name).declaration.recorded
  if declared then -- where the test has inputs of its own, training holds none back
    local apart = recorded.test_option(declared)
    given[apart] = values["eval." .. declared.option] or given[apart]
  end
  return name, given
end

--- The options of an env that `eval.` keys change. Recorded inputs that are given so are the test's alone.
---@param env envs.Definition
---@param values table
---@return table
function settings.scoring_changes(env, values)
  local changes = {}
  for _, option in ipairs(settings.env_schema(env)) do
    changes[option.name] = values["eval." .. option.name]
  end
  local declared = env.declaration.recorded
  if not declared then return changes end
  for _, name in ipairs(recorded.DIVIDING) do
    if changes[name] ~= nil then
      fail("%s cannot be changed for scoring, which might then test on training inputs", name)
    end
  end
  local apart = recorded.test_option(declared)
  changes[apart], changes[declared.option] = changes[declared.option] or changes[apart], nil
  return changes
end

--- The rules that a run is compared with, unless they are all. A script may have given the option another meaning.
---@param declaration table
---@param values table
---@return string[]?
function settings.baselines(declaration, values)
  local own = options.find(declaration.schema, "baselines")
  if own and (own.help ~= "" or not tables.is_list(own.default)) then return nil end
  return values.baselines or values["env.baselines"]
end

--- Whether a run is to have exact figures. A script may have given the option another meaning.
---@param declaration table
---@param values table
---@return boolean|"auto"
function settings.exact(declaration, values)
  if values.exact == nil or options.find(declaration.schema, "exact") then return "auto" end
  return values.exact
end

--- Sets the options that an env wants when rules alone are scored, and gives their keys.
---@param declaration table
---@param values table
---@return string[]?
function settings.without_learning(declaration, values)
  local env, given = settings.env_of(declaration, values)
  local definition = env and sojourn.envs.find(env)
  local hook = definition and definition.declaration.scoring.without_learning
  if not (definition and hook) then return nil end
  local changes, keys = hook(tables.merge(given, settings.scoring_changes(definition, values))) or {}, {}
  for index, name in ipairs(tables.sorted_keys(changes)) do
    keys[index] = settings.env_key(declaration, name)
    values[keys[index]] = changes[name]
  end
  return keys[1] and keys
end

--- Every option of an experiment, given the env that it is to run on.
---@param declaration table
---@param env? string|envs.Definition
---@return options.Option[]
function settings.schema(declaration, env)
  local of_env, named = {}, {}
  for _, option in ipairs(env and settings.env_schema(env) or {}) do
    of_env[#of_env + 1] = tables.merge(option, { name = settings.env_key(declaration, option.name) })
  end
  local presets = tables.merge(env and sojourn.envs.find(env).declaration.presets, declaration.presets)
  for _, choice in ipairs {
    { "preset", presets, "The named problem to start from." },
    { "recipe", declaration.recipes, "The named settings of the learner to start from." },
  } do
    local default = (options.find(declaration.schema, choice[1]) or options.find(of_env, choice[1]) or {}).default
    local option = { name = choice[1], default = default, type = tables.sorted_keys(choice[2]), help = choice[3] }
    named[#named + 1] = next(choice[2]) and option or nil
  end
  local scoring = env and sojourn.envs.find(env).declaration.scoring or {}
  local suggested = { validation_episodes = scoring.validation_episodes, ["eval.episodes"] = scoring.episodes }
  local own = options.join(COMMON, options.declare(suggested, "scoring"), declaration.schema)
  local schema = tables.filter(own, function(option) return not options.find(COMMON, option.name) end)
  schema = options.join(named, declaration.env and of_env or {}, schema, of_env, own, named)
  return tables.map(
    schema,
    function(option) return option.name == "env" and tables.merge(option, { type = "string|table" }) or option end
  )
end

--- The key that a given one stands for, with its option. An env's option may be given for scoring alone.
---@param key any
---@param schema options.Option[]
---@param env? string|envs.Definition
---@param place string
---@return options.Option
local function option_for(key, schema, env, place)
  key = SYNONYMS[key] or key
  if key == "python" and not options.find(schema, key) and options.find(schema, "env.python") then
    key = "env.python"
  end
  local limit = tostring(key):gsub("^eval%.", "")
  if limits.read_key(limit) then return tables.merge(settings.LIMITS[1], { name = limit }) end
  local scoring = type(key) == "string" and (key:match("^eval%.env%.(.*)") or key:match("^eval%.(.*)"))
  local of_env = scoring and env and options.find(settings.env_schema(env), scoring)
  if of_env and not options.find(schema, key) then return tables.merge(of_env, { name = "eval." .. scoring }) end
  if options.find(schema, key) then
    return options.find(schema, key) --[[@as options.Option]]
  end
  local for_scoring = tables.map(
    scoring and env and settings.env_schema(env) or {},
    function(option) return { name = "eval." .. option.name } end
  )
  return options.expect(
    tables.join(schema, for_scoring, settings.LIMITS, settings.CONTROLS, settings.SOURCES),
    key,
    place
  )
end

--- Whether a value names a user's file. Such a one is stored from the root, to be found again from any folder.
---@param option options.Option
---@param value any
---@return boolean
function settings.names_file(option, value)
  local may = tostring(option.type):find("Path") or option.name == "env" and scripts.is_code(value)
  return may and type(value) == "string" and files.kind(value) ~= nil or false
end

--- A value in which the names of files, those in a list too, are from the root.
---@param option options.Option
---@param value any
---@return any
local function anchored(option, value)
  if tostring(option.type):find("Path%[%]") and tables.is_list(value) then
    return tables.map(value, function(item) return anchored(option, item) end)
  end
  if option.name:find("%.python$") and tostring(value):find("/") and files.kind(value) then
    local folder, name = files.split(value) -- the name is a link, by which Python knows its virtual environment
    return files.absolute(folder) .. "/" .. name
  end
  return settings.names_file(option, value) and files.absolute(value) or value
end

--- Checks some options, and reads those that are text.
---@param layer? table
---@param schema options.Option[]
---@param env? string|envs.Definition
---@param place string
---@return table
function settings.read(layer, schema, env, place)
  local values = {}
  for _, key in ipairs(tables.sorted_keys(layer or {})) do
    local option = option_for(key, schema, env, place)
    values[option.name] = anchored(option, options.read(option, (layer or {})[key], place))
  end
  return values
end

--- What the options come to.
---@param definition run.Experiment
---@param given table
---@return table values
---@return table given as they were read
---@return options.Option[] schema
function settings.resolve(definition, given)
  local declaration, place = definition.declaration, definition.declaration.name
  local declared_env = options.find(declaration.schema, "env")
  local env = declaration.env or declared_env and (given.env or declared_env.default)
  local schema = settings.schema(declaration, env)
  given = settings.read(given, schema, env, place)
  local values = {}
  for _, option in ipairs(schema) do
    values[option.name] = option.default
  end

  local function apply(layer, name)
    values = tables.merge(values, settings.read(layer, schema, env, ("%s: %s"):format(place, name)))
  end
  apply(tables.merge(values), "the defaults")
  local preset = given.preset or values.preset
  for name, value in pairs(env and sojourn.envs.find(env).declaration.presets[preset or false] or {}) do
    values[settings.env_key(declaration, name)] = value
  end
  apply(declaration.presets[preset or false], "preset " .. tostring(preset))
  local recipe = given.recipe
    or definition.choose_recipe and definition:choose_recipe(tables.merge(values, given))
    or values.recipe
  apply(declaration.recipes[recipe or false], "recipe " .. tostring(recipe))
  return tables.merge(values, given, { recipe = recipe }), given, schema
end

return settings
