--- Run folders.
local MetricsWriter = require "sojourn.folder.metrics_writer"
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local configs = require "sojourn.folder.config"
local csv = require "sojourn.csv"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local limits = require "sojourn.stats.limits"
local metrics_reader = require "sojourn.folder.metrics_reader"
local numbered = require "sojourn.folder.numbered"
local options = require "sojourn.core.options"
local report = require "sojourn.report.run_page"
local rl = require "sojourn.rl"
local scripts = require "sojourn.core.scripts"
local sharing = require "sojourn.parallel.shared_training"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"
local verdict = require "sojourn.scoring.verdict"

local resolve = options.checker(...)

---@class sojourn.run
local run = {}

--- A table with more than so many columns is cut to a few.
local MOST_COLUMNS_PRINTED, FEW_COLUMNS = 14, 8

local RESULT_COLUMNS = { "policy", "role", "metric", "value", "low", "high", "n", "status" }
local COMPARISON_COLUMNS = { "policy", "reference", "metric", "statistic", "value", "low", "high", "n" }

--- A run folder. It is data: nothing here runs code that is stored in it.
---@class run.Run
---@field path string Where it is.
---@field config table What `config.json` holds.
---@field quiet? boolean Whether it keeps its progress and its messages to itself.
---@field package lock? table
---@field package writer? folder.MetricsWriter
---@field package damage? string what it has said about its latest checkpoint
---@overload fun(config: table): run.Run
local Run = class.define "run.Run"
run.Run, Run.__constant = Run, true

---@package
function Run:init(config)
  self.config = tables.merge({ format_version = guards.FORMAT, version = sojourn.version }, config)
end

--- The path of a file in the folder.
---@param name string
---@return string
function Run:file(name)
  if not self.path then fail("the run folder is made after setup, so %s cannot be written yet", name) end
  return self.path .. "/" .. name
end

--- Keeps other processes from writing here, until `close`.
---@nodoc
function Run:hold() self.lock = guards.hold(self.path) end

--- Makes the folder, `out` or else the next numbered one in `parent`, and writes `config.json`.
---@nodoc
---@param out? string
---@param parent string
---@param name string
function Run:make(out, parent, name)
  configs.encode(self.config) -- so that a config that cannot be written leaves no folder
  self.path = out and (out:match("^(.+)/+$") or out) or numbered.make(parent, name)
  files.make_folder(self.path)
  self:hold()
  guards.check_free(out)
  guards.remove_partials(self.path)
  self:save_config()
end

---@nodoc
function Run:save_config() files.write(self:file("config.json"), configs.encode(self.config), true) end

--- Lets other processes write here again. A run that is declared `<close>` does it by itself.
function Run:close()
  if self.lock then self.lock:close() end
  self.lock = nil
end

Run.__close = Run.close

--- Tells the user something, on stderr.
---@param format string
---@param ... any
function Run:say(format, ...)
  if not self.quiet then io.stderr:write(format:format(...), "\n") end
end

--- The rows of `metrics.csv`.
---@return table[]
function Run:metrics() return metrics_reader.rows(self:file("metrics.csv")) end

--- The rows of `results.csv`.
---@return run.Result[]
function Run:results() return metrics_reader.figures(self:file("results.csv"), RESULT_COLUMNS) end

--- The rows of `comparison.csv`.
---@return table[]
function Run:comparisons() return metrics_reader.figures(self:file("comparison.csv"), COMPARISON_COLUMNS) end

--- What scoring had to say.
---@return string[]
function Run:notes()
  local notes = {}
  for line in (self:text_of("notes.txt") or ""):gmatch("[^\n]+") do
    notes[#notes + 1] = line
  end
  return notes
end

---@nodoc
---@return string[]
function Run:sentences()
  local answer = verdict.sentences(self:results(), self:comparisons(), self.config.metric)
  local scored = self.config.scored or {}
  return tables.join(scored.opening or {}, answer, scored.caveats or {})
end

--- Whether learning beat the best baseline, in words.
---@return string
function Run:verdict() return self.config.metric and table.concat(self:sentences(), "\n") or "" end

--- Drops the rows after an iteration, and has `log` go on from there.
---@nodoc
---@param iteration integer
---@return folder.MetricsWriter
function Run:rewind(iteration)
  self.writer = MetricsWriter(self:file("metrics.csv"), iteration)
  return self.writer
end

--- Adds a row to `metrics.csv` and to the event file. `iteration` counts by itself unless the row has one.
---@param row table<string, number|string|boolean|Tensor>
function Run:log(row)
  local writer, plain = self.writer or self:rewind(0), {}
  for name, value in pairs(types.check(row, "table", "Run:log: the row")) do
    plain[types.check(name, "string", "a column's name")] = tensor.is_tensor(value)
        and value:numel() == 1
        and value:item()
      or value
  end
  plain.iteration = plain.iteration or writer.last.iteration + 1
  writer:add(plain)
end

--- Writes `results.csv`, `comparison.csv`, the notes and, where they apply, `limits.csv` and `test_episodes.csv`.
---@param scores run.Scoreboard
function Run:record(scores)
  local notes = tables.join(scores.notes, scores:doubts())
  if notes[1] or self:notes()[1] then files.write(self:file("notes.txt"), table.concat(notes, "\n") .. "\n", true) end
  local function write(name, rows, columns)
    local contents = csv.encode(rows, { columns = columns })
    files.write(self:file(name), contents, true)
  end
  local of_tree = (scores:find("tree", scores.metric.name) or {}).role == "learned" and scores:comparisons("tree")
  write("comparison.csv", tables.join(scores:comparisons(), of_tree or {}), COMPARISON_COLUMNS)
  if limits.of(scores.metric)[1] then write("limits.csv", limits.rows(scores:results(), scores.metric)) end
  if self.config.options["eval.export_episodes"] then write("test_episodes.csv", scores:episode_rows()) end
  self.config.metric = scores.metric
  self.config.scored = { greedy = scores.greedy, opening = scores.opening, caveats = verdict.caveats(scores) }
  self:save_config()
  -- Last, since a run that has this file counts as scored.
  write("results.csv", scores:results(), RESULT_COLUMNS)
end

--- Saves a chart in `plots/`, from where the report takes it.
---@param name string
---@param chart plot.Chart
function Run:plot(name, chart)
  files.make_folder(self:file("plots"))
  types.check(chart, "plot.Chart", "Run:plot: the chart"):save(self:file("plots/" .. name))
end

--- Draws `report.html` from what the folder holds.
function Run:report()
  local _ <close> = guards.take_turn_to_report(self.path)
  report.write(self, (metrics_reader.metrics(self:file("metrics.csv"))))
end

--- The names of the checkpoints: iterations in order, then "best" and "latest".
---@return (string|integer)[]
function Run:checkpoints() return checkpoints.list(self:file("checkpoints")) end

--- The path of a checkpoint that exists. If `latest` is damaged or missing, it says so on stderr and takes the newest
--- one that is whole.
---@param which? "latest"|"best"|integer by default the one that the run scores
---@return string
function Run:checkpoint(which)
  local present = self:checkpoints()
  which = which
    or self.config.options["eval.checkpoint"] == "best" and tables.find(present, "best") and "best"
    or "latest"
  if which == "latest" and present[1] then
    local problem
    which, problem = checkpoints.newest_whole(self:file("checkpoints"))
    if problem and problem ~= self.damage and sharing.leads then
      io.stderr:write(("%s; using checkpoint %d in its place\n"):format(problem, which))
    end
    self.damage = problem
  end
  if not tables.find(present, which) then
    fail(
      "%s has no checkpoint %s; %s",
      self.path,
      which,
      present[1] and "it has " .. table.concat(present, ", ") or "it has none"
    )
  end
  return checkpoints.path(self:file("checkpoints"), which)
end

--- The saved policy, built from its description. It needs no script. It acts as in training; see `scored_policy`.
---@param which? "latest"|"best"|integer
---@return rl.Policy
function Run:policy(which)
  local path = self:checkpoint(which)
  local policy = checkpoints.policy(path) or fail("%s describes no policy: only one built from nn can be", path)
  if policy.act then return policy end
  return rl.Policy { network = types.check(policy, "nn.Module", "the policy"), spaces = self.config.spaces, rng = 1 }
end

--- Whether the run scores the policy on its likeliest actions, or nil if it leaves that to the policy.
---@nodoc
---@return boolean?
function Run:scored_greedily()
  local scored, asked = self.config.scored, self.config.options["eval.greedy"]
  if type(scored) == "table" and type(scored.greedy) == "boolean" then return scored.greedy end
  if type(asked) == "boolean" then return asked end
  local notes = table.concat(self:notes(), "\n") -- where alone the first release kept what validation chose
  if notes:find("takes its likeliest action", 1, true) then return true end
  if notes:find("draws its actions", 1, true) then return false end
end

--- The saved policy, acting as it does when the run scores it: on its likeliest actions, or on drawn ones.
---@param which? "latest"|"best"|integer by default the one that the run scores
---@return rl.Policy
function Run:scored_policy(which)
  local policy, greedy = self:policy(which), self:scored_greedily()
  if greedy ~= nil then policy.greedy = greedy end
  policy:eval()
  return policy
end

--- A new env like the one that the run trained on.
---@param changes? table
---@return envs.Env
function Run:make_env(changes)
  local env = self.config.env or fail("%s has no env", self.path)
  scripts.refuse_stored(env, self.path)
  local schema, place, given = sojourn.envs.options(env.name), self:file("config.json"), {}
  for _, name in ipairs(tables.sorted_keys(env.options)) do
    given[name] = options.read(options.expect(schema, name, place), env.options[name], place)
  end
  return sojourn.envs.make(env.name, given):remake(changes or {})
end

--- The table of scores, if there are any: a header, and a row for each policy, or for each point of a what-if.
---@nodoc
---@return string[][]?
function Run:cells()
  local results = self.path and self.config.metric and self:results() or {}
  if results[1] then return verdict.cells(results, self.config.metric) end
  return self.config.scored and self.config.scored.cells
end

--- The text of a file in the folder, if it is there.
---@nodoc
---@param name string
---@return string?
function Run:text_of(name) return files.kind(self:file(name)) == "file" and files.read(self:file(name)) or nil end

--- A table of scores, without the columns that a terminal has no room for.
---@param cells string[][]
---@return string
local function as_text(cells)
  if cells[1][1] ~= "policy" or #cells[1] <= MOST_COLUMNS_PRINTED then return text.columns(cells) end
  local shown = tables.map(cells, function(row) return table.move(row, 1, FEW_COLUMNS, 1, {}) end)
  return ("%s\n... and %d more metrics in results.csv"):format(text.columns(shown), #cells[1] - FEW_COLUMNS)
end

---@package
function Run:__tostring()
  local cells = self:cells()
  local parts, tree = { cells and as_text(cells) }, cells and self:text_of("tree.txt")
  for _, lines in ipairs(cells and { self:notes(), { tree and (tree:gsub("\n$", "")) }, self:sentences() } or {}) do
    parts[#parts + 1] = lines[1] and table.concat(lines, "\n")
  end
  return table.concat(tables.join(parts, { "run folder: " .. tostring(self.path) }), "\n\n")
end

--- Opens a run folder to read.
---@param path Path
---@return run.Run
function run.open(path)
  path = types.check(path, "Path", "the run"):match("^(.-[^/])/*$") or path
  local opened = Run(configs.read(path))
  opened.path = path
  return opened
end

---@class run.create.options
---@field name string The name that goes into that of the folder.
---@field out? Path The folder to make. By default it is `runs/<N>-<name>`.
---@field options? table The script's settings, which go into `config.json`. Default: {}.

--- A new run folder for a script with a loop of its own, which can then call `log`, `record`, `plot` and `report`.
---@param given run.create.options
---@return run.Run
function run.create(given)
  local chosen = resolve("run.create", given)
  local created = Run { command = "script", experiment = chosen.name, options = chosen.options }
  guards.check_free(chosen.out)
  created:make(chosen.out, "runs", (chosen.name:gsub("[^%w_.-]", "_")))
  return created
end

return run
