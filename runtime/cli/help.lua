--- What the command line says about itself, the experiments and the envs.
local fail = require "sojourn.core.fail"
local options = require "sojourn.core.options"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local help = {}

local USAGE = {
  { "", "the interactive prompt" },
  { "SCRIPT.lua [ARG ...]", "run a script as lua5.4 does, with -e, -l, -i and - too" },
  { "list", "experiments, envs, presets and recipes" },
  { "run EXPERIMENT [key=value ...]", "train, then score the policy beside the baselines" },
  { "baselines EXPERIMENT [key=value ...]", "score the baselines alone" },
  { "solve ENV [env.key=value ...]", "the exact optimum of an env, and the exact value of each rule" },
  { "resume [RUN] [key=value ...]", "go on with a run (default: the latest) or a sweep" },
  { "eval RUN [key=value ...]", "score saved weights, on changed env options if given" },
  { "task RUN NAME [key=value ...]", "explain, which fits a readable tree to the policy, or a task of the experiment" },
  { "sweep EXPERIMENT seed=1..10 lr=1e-3,3e-3", "a run for each combination, jobs=N at a time, and the winner" },
  { "compare FOLDER ... [key=value ...]", "table and plots across runs or sweeps" },
  { "report FOLDER", "draw report.html again, for a run, a sweep or a comparison" },
  { "export RUN format=c|safetensors", "the policy alone, to use elsewhere" },
  { "new env|experiment NAME [from=ppo]", "a working file to start from, or a copy of a shipped one" },
}

help.FORMAT = options.declare(
  { { "format", "text", { "text", "csv", "markdown", "latex" }, "How the table is printed." } },
  "compare"
)

--- The modules that declare the options of some commands.
local DECLARED_IN = {
  sweep = "sojourn.sweep.commands",
  compare = "sojourn.compare.commands",
  export = "sojourn.experiment.commands.export",
}

--- The options of a command itself. Most also take those of an experiment, or of one of its tasks.
---@param command string
---@return options.Option[]
function help.options(command)
  local settings = require "sojourn.experiment.settings"
  local shared = tables.join(settings.CONTROLS, settings.SOURCES)
  local function some(...)
    return tables.map({ ... }, function(name) return options.find(shared, name) end)
  end
  if DECLARED_IN[command] then
    local own = options.annotated(DECLARED_IN[command], ("run.%s.options"):format(command))
    return tables.join(own, command == "compare" and help.FORMAT or {})
  end
  return ({
    run = shared,
    baselines = some("out", "threads", "quiet", "config"),
    solve = some("out", "threads", "quiet"),
    resume = some("threads", "quiet", "checkpoint"),
    eval = some("out", "threads", "quiet", "checkpoint"),
    task = some("out", "threads", "quiet", "checkpoint"),
    new = options.declare({ { "from", nil, "string", "The shipped env or experiment to copy." } }, "new"),
  })[command] or {}
end

--- The names of the commands.
---@return string[]
function help.commands()
  local names = tables.map(USAGE, function(entry) return entry[1]:match("^%l*") end)
  return tables.filter(names, function(name) return name ~= "" end)
end

---@param command string
---@return string[][]
local function entries(command)
  return tables.filter(USAGE, function(entry) return entry[1]:match("^%l*") == command end)
end

---@param command string
---@return string
function help.usage(command) return entries(command)[1][1] end

--- Words after a start, on lines of a readable length.
---@param start string
---@param words string
---@param indent? integer of the further lines, by default as wide as the start
---@return string
function help.wrapped(start, words, indent)
  local lines = { start }
  for word in words:gmatch("%S+") do
    if #lines[#lines] + #word > 100 then lines[#lines + 1] = (" "):rep(indent or #start) end
    lines[#lines] = lines[#lines] .. " " .. word
  end
  return (table.concat(lines, "\n"):gsub("%s+$", ""))
end

---@param name string
---@param description? string
---@param lists { [1]: string, [2]: table }[] a label, and a table whose keys to list
local function print_entry(name, description, lists)
  print((("  %-12s %s"):format(name, description or ""):gsub("%s+$", "")))
  for _, list in ipairs(lists) do
    local names = table.concat(tables.sorted_keys(list[2]), " ")
    if names ~= "" then print(help.wrapped((" "):rep(15) .. list[1] .. ":", names)) end
  end
end

---@param words string[]
function help.list(words)
  if words[1] == "--help" or words[1] == "-h" then return help.help { "list" } end
  if words[1] then fail("list takes no arguments, got %s", words[1]) end
  print("experiments")
  for _, name in ipairs(sojourn.run.list()) do
    local definition = sojourn.run.find(name)
    local declaration = definition.declaration
    local presets =
      tables.merge(declaration.env and sojourn.envs.find(declaration.env).declaration.presets, declaration.presets)
    print_entry(
      name,
      declaration.description,
      { { "presets", presets }, { "recipes", declaration.recipes }, { "tasks", definition.tasks } }
    )
  end
  print("\nenvs")
  for _, name in ipairs(sojourn.envs.list()) do
    local declaration = sojourn.envs.find(name).declaration
    print_entry(name, declaration.description, { { "presets", declaration.presets } })
  end
end

--- A sentence with the words that an option takes, if it takes only those.
---@param option options.Option
---@return string
local function choices_of(option)
  local kind = option.type
  if type(kind) == "table" then return (" It is one of: %s."):format(table.concat(kind, ", ")) end
  if type(kind) ~= "string" or kind:gsub('"[^"]*"|?', "") ~= "" then return "" end
  return (" It is one of: %s."):format((kind:gsub('"', ""):gsub("|", ", ")))
end

--- A line or more for each option, with its value.
---@param schema options.Option[]
---@param values table
---@return string
function help.option_lines(schema, values)
  local lines = {}
  for _, option in ipairs(schema) do
    local value = values[option.name]
    local shown = value == nil and "" or "=" .. (type(value) == "string" and value or text.show(value):gsub(", ", ","))
    lines[#lines + 1] = help.wrapped(("  %-32s"):format(option.name .. shown), option.help .. choices_of(option), 34)
  end
  return table.concat(lines, "\n")
end

---@param schema options.Option[]
---@param values table
local function print_options(schema, values)
  if schema[1] then print(help.option_lines(schema, values)) end
end

local ABOUT_EXPERIMENTS =
  "EXPERIMENT is a name from `sojourn list`, or a Lua file. `sojourn run EXPERIMENT --help` lists its options."

--- What ends the help on a command.
local REMARKS = {
  run = ABOUT_EXPERIMENTS,
  baselines = ABOUT_EXPERIMENTS,
  resume = "Of the run's own options, iterations, checkpoint_every and eval.KEY may change. A sweep takes jobs.",
  eval = [[
It also takes the options for scoring, such as episodes, greedy and seed, limits, and the options of the env.
With several values, as in load=0.6,0.7 or load=0.5..0.9:0.1, it scores each and writes what_if.csv and a plot.]],
  task = "`sojourn task RUN --help` lists the tasks of that run, and their options.",
  sweep = [[
An option of the experiment takes several values as a,b,c or [32],[64,64], or a range: 1..10, 0..1:0.25,
1e-4..1e-2:x10. With trials=N it may be drawn: uniform:0.9..1, log_uniform:1e-4..1e-2, choice:a,b,c.
One that has the same name as an option above is run.KEY.]],
}

---@param words string[] may name one command
function help.help(words)
  local chosen = entries(words[1] or "-")
  local lines = tables.map(
    chosen[1] and chosen or USAGE,
    function(entry) return { "sojourn " .. entry[1], entry[2] } end
  )
  local schema = chosen[1] and help.options(words[1]) or {}
  local parts = { text.columns(lines) }
  parts[#parts + 1] = schema[1] and help.option_lines(schema, { format = words[1] == "compare" and "text" or nil })
  parts[#parts + 1] = not chosen[1] and ABOUT_EXPERIMENTS or REMARKS[words[1]]
  print(table.concat(parts, "\n\n"))
end

---@param env string
function help.solve(env)
  print(("sojourn solve %s [key=value ...]\n"):format(env))
  print_options(tables.join(sojourn.run.find("solve").options_for(env), help.options("solve")), {})
end

--- Lists an experiment's options, with the values that they have beside those given.
---@param name string
---@param given table
function help.experiment(name, given)
  local settings = require "sojourn.experiment.settings"
  local definition = require("sojourn.experiment.target")(name, given)
  local commanding = help.options("run")
  local controls = options.take(given, commanding, name)
  local values, _, schema = settings.resolve(definition, given)
  print(("sojourn run %s [key=value ...]\n%s\n"):format(name, definition.declaration.description or ""))
  print_options(tables.join(schema, settings.LIMITS, commanding), tables.merge(values, controls))
  print("\neval.KEY=value sets an option of the env for scoring alone.")
end

--- Lists the tasks of a run's experiment.
---@param path string
function help.tasks(path)
  local tasks = sojourn.run.tasks(require("sojourn.experiment.instance").definition_of(sojourn.run.open(path)))
  for _, name in ipairs(tables.sorted_keys(tasks)) do
    print(("sojourn task %s %s\n%s"):format(path, name, tasks[name].description))
    print_options(tasks[name].schema, options.resolve(tasks[name].schema, {}, name))
  end
end

return help
