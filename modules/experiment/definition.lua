--- Declaring experiments, and finding them by name.
local Experiment = require "sojourn.experiment.base"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local options = require "sojourn.core.options"
local scripts = require "sojourn.core.scripts"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local resolve = options.checker(...)

---@class sojourn.run
local run = {}

---@class run.define.options
---@field name string The name of the experiment, which goes into that of its run folders.
---@field description? string One line for `--help`.
---@field extends? string|table An experiment whose options, recipes, methods and tasks this one starts from.
---@field env? string An env whose options and presets it takes as its own. Otherwise an option `env` may name one,
--- whose options are then `env.key`.
---@field options? table Its options, each as `name = default`, or as `{ name, default, type, help }`. Default: {}.
---@field presets? table<string, table> Options that go with a preset, such as its `recipe`. Default: {}.
---@field recipes? table<string, table> Named settings of the learner. Default: {}.
---@field shares_training? boolean Whether it can share one training among MPI ranks: see `run.Experiment:share`.
---@field metric? table The headline figure: see `run.Metric.options`. By default it is the env's.

---@type table<string, run.Experiment>
local defined = {}
local shipped = scripts.shipped("^sojourn%.experiments%.([%w_]+)$")

--- Declares an experiment. Its options rank, from the lowest: defaults, the preset, the recipe, what is given.
---@param declared run.define.options
---@return run.Experiment
function run.define(declared)
  local own = resolve("run.define", declared)
  if not own.name:find("^[%w_][%w_.-]*$") then
    fail(
      "run.define: the name goes into a folder's, so it must be letters, digits, _ . or -, got %s",
      text.show(own.name)
    )
  end
  local parent = own.extends and run.find(own.extends) or Experiment
  local inherited = parent.declaration or { schema = {} }
  local declaration = tables.merge(inherited, own, {
    schema = options.join(inherited.schema, options.declare(own.options, "run.define: " .. own.name)),
    presets = tables.merge(inherited.presets, own.presets),
    recipes = tables.merge(inherited.recipes, own.recipes),
  })
  declaration.path = nil
  if declaration.env then
    declaration.schema = tables.filter(declaration.schema, function(option) return option.name ~= "env" end)
  end

  local definition = class.define("experiment " .. own.name, parent)
  definition.declaration, definition.tasks = declaration, tables.merge(parent.tasks)
  defined[own.name] = definition
  return definition
end

--- The names of the experiments that ship.
---@return string[]
function run.list() return tables.sorted_keys(shipped) end

--- The definition that a name or a Lua file stands for.
---@param name string|run.Experiment
---@return run.Experiment
function run.find(name)
  if class.extends(name, Experiment) then
    return name --[[@as run.Experiment]]
  end
  if scripts.is_path(name) then
    local definition, path = scripts.load(name --[[@as string]])
    if not class.extends(definition, Experiment) then
      local hint = type(definition) == "table"
        and definition.baselines
        and "; this is an env, which an experiment takes as env=FILE"
      fail("%s must return what run.define made%s", name, hint or (", got " .. text.show(definition)))
    end
    if
      not shipped[definition.declaration.name] or definition ~= package.loaded[shipped[definition.declaration.name]]
    then
      definition.declaration.path = path
    end
    return definition
  end
  if not (shipped[name or false] or defined[name or false]) then
    fail("unknown experiment %s; %s", text.show(name), text.suggest(name, run.list()))
  end
  return shipped[name] and require(shipped[name]) or defined[name]
end

return run
