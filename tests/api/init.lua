-- The public API as lines of text, such as "function tensor.eye argument 1 size". names.txt holds the promised ones.
local files = require "sojourn.core.files"
local help = require "sojourn.cli.help"
local manual = require "sojourn.cli.manual"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local tiny = require "tests.support.tiny"

local api = { LIST = "tests/api/names.txt" }

local found = {}

local function add(...)
  local line = table.concat({ ... }, " ")
  found[line] = true
  return line
end

local function add_keys(owner, kind, map)
  for name, value in pairs(map) do
    if value then add(owner, kind, name) end
  end
end

--- An option, a field or an argument, and the words that it may be.
local function add_item(owner, kind, item)
  local line = add(owner, kind, item.name)
  local quoted = type(item.type) == "table" and '"' .. table.concat(item.type, '" "') .. '"' or item.type
  for word in quoted:gmatch('"(.-)"') do
    if item.name ~= "preset" and item.name ~= "recipe" then add(line, "choice", word) end
  end
end

local function add_options(owner, schema)
  for _, option in ipairs(schema) do
    add_item(owner, "option", option)
  end
end

local function add_entry(entry)
  local of_options = entry.kind == "class" and entry.name:match("^(.*)%.options$")
  local owner = of_options and "options " .. of_options or add(entry.kind, entry.name)
  for _, field in ipairs(entry.kind == "class" and (of_options and manual.fields(entry) or entry.fields) or {}) do
    if not field.name:find("^%[") then add_item(owner, of_options and "option" or "field", field) end
  end
  for position, parameter in ipairs(entry.kind == "function" and entry.parameters or {}) do
    add_item(owner, "argument " .. position, parameter)
  end
  local position = 0
  for name in (entry.overload and entry.overload:match("%b()") or ""):gmatch("([%w_]+)%??:") do
    position = position + 1
    add(owner, "argument", position, name)
  end
end

local function add_env(name)
  local owner, definition = add("env", name), sojourn.envs.find(name)
  add_options(owner, sojourn.envs.options(name))
  add_keys(owner, "preset", definition.declaration.presets)
  add_keys(owner, "baseline", definition.baselines)
end

local function add_columns(owner, folder)
  for _, name in ipairs(files.list(folder)) do
    for _, column in ipairs(name:find("%.csv$") and select(2, sojourn.csv.read(folder .. "/" .. name)) or {}) do
      add(owner, "file", name, "column", column)
    end
  end
end

--- What a short run of an experiment writes.
local function add_outputs(owner, name)
  local brief = { iterations = 2, validate_every = 1, validation_episodes = 2, ["eval.episodes"] = 2 }
  local run = support.train(name, tables.merge(tiny[name], brief))
  add_columns(owner, run.path)
  for _, row in ipairs(run:results()) do
    add(owner, "metric", row.metric)
  end
end

local function add_experiment(name)
  local owner, definition = add("experiment", name), sojourn.run.find(name)
  add_options(owner, settings.schema(definition.declaration))
  add_keys(owner, "preset", definition.declaration.presets)
  add_keys(owner, "recipe", definition.declaration.recipes)
  add_outputs(owner, name)
  for task, declared in pairs(sojourn.run.tasks(name)) do
    add_options(add(owner, "task", task), declared.schema)
  end
end

--- The files that every run, sweep and comparison has, from those of an experiment that adds nothing of its own.
local function add_files()
  local bare = support.file(
    "bare.lua",
    [[local Bare = require("sojourn").run.define { name = "bare", options = { env = "bandit", iterations = 1 } }
      function Bare:setup() self.env = self:make_env(); self.policy = self.env:baseline "random" end
      function Bare:iterate() end
      return Bare]]
  )
  local sweep, comparison = support.folder(), support.folder()
  sojourn.run.sweep(bare, { seed = "1..2", ["eval.episodes"] = 4, out = sweep, jobs = 1, quiet = true })
  sojourn.run.compare(sweep, { out = comparison })
  add_columns("command run", sweep .. "/runs/1")
  add_columns("command sweep", sweep)
  add_columns("command compare", comparison)
end

--- What is public now, as a set.
function api.present()
  found = {}
  tables.map(manual.entries(), add_entry)
  tables.map(sojourn.envs.list(), add_env)
  tables.map(sojourn.run.list(), add_experiment)
  for _, command in ipairs(help.commands()) do
    add_options(add("command", command), help.options(command))
  end
  add_files()
  return found
end

--- What has been promised, as a set.
function api.listed()
  local listed = {}
  for line in files.read(api.LIST):gmatch("[^\n]+") do
    listed[line] = true
  end
  return listed
end

--- The lines of one set that another lacks, sorted.
function api.beyond(lines, others)
  return tables.filter(tables.sorted_keys(lines), function(line) return not others[line] end)
end

return api
