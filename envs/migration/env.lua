--- Service migration at the network's edge: Wang, Hu, Min, Ni and El-Ghazawi (2022), "Online Service Migration in
--- Mobile Edge with Incomplete System Information: A Deep Recurrent Actor-Critic Learning Approach".
local envs = require "sojourn.envs"
local fail = require "sojourn.core.fail"
local loads = require "sojourn.envs.migration.loads"
local native = require "sojourn.envs.migration.native"
local numbered = require("sojourn.envs.names").numbered
local shape = require "sojourn.csv.shape"
local system_info = require "sojourn.envs.migration.system_info"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local traces = require "sojourn.envs.migration.traces"

local MAX_SERVERS, GIGA = 4096, 2 ^ 30
local RANGE = "NonNegative|NonNegative[]"
local RANGES = { "task_bits", "density", "background_task_bits", "background_density", "image_mb", "move_coef" }

local Migration = envs.define {
  name = "migration",
  description = "pick the edge server that hosts a moving user's service, without seeing how busy any is",
  metric = { name = "latency", unit = "s", direction = "lower" },
  scoring = {
    report = function(trial)
      local model, scores = trial.env.model, trial.scores
      if model.mobility then scores:note("%s", model.mobility) end
      if model.replay then scores:note("Every episode replays the one of system_info, so nothing is held out.") end
    end,
  },
  preset = "tracking",
  presets = { published = { hop_delay = 0.02 }, tracking = { hop_delay = 2 } },
  options = {
    { "cols", 8, "Count", "cells from west to east, each with a server" },
    { "rows", 8, "Count", "cells from south to north" },
    { "width", 8000, "Positive", "of the map, in metres" },
    { "height", 8000, "Positive", "of the map, in metres" },
    { "slots", 100, "Count", "steps of an episode, each three minutes of driving" },
    { "cpu", 128, "Positive", "of every server, in Gcycles/s" },
    { "fibre", 500, "Positive", "between servers, in Mb/s" },
    { "hop_delay", 0.02, "NonNegative", "seconds for each hop between the user's cell and the host" },
    { "wireless_rates", { 60, 48, 36, 24, 12 }, "Positive[]", "Mb/s in rings, from a cell's centre outwards" },
    {
      "background_load",
      nil,
      '"sf"|"rome"|"random"|NonNegative|NonNegative[]',
      "mean tasks a slot on each server; by default sf for 64 servers, and otherwise random",
    },
    { "load_seed", 1, "integer", "draws a random background_load, from 5 to 20" },
    { "user_rate", 2, "NonNegative", "the user's mean tasks a slot; there is always at least one" },
    { "task_bits", { 4e5, 4e7 }, RANGE, "of a user's task: a value, or the ends of a uniform range" },
    { "density", { 200, 10000 }, RANGE, "cycles per bit of a user's task, likewise" },
    { "background_task_bits", { 4e5, 4e7 }, RANGE, "of a background task, likewise" },
    { "background_density", { 200, 10000 }, RANGE, "cycles per bit of a background task, likewise" },
    { "image_mb", { 0.5, 100 }, RANGE, "the size of the service in MB, likewise" },
    { "move_coef", { 1, 3 }, RANGE, "seconds for each hop of a move, likewise" },
    {
      "image_every_slot",
      false,
      "boolean",
      "charges the image's transfer without a move too, as the paper's code does",
    },
    { "observation", "partial", { "partial", "full" }, "full also shows what each host would cost" },
    { "p_go", 0.3, "Fraction", "synthetic mobility: the chance that a paused user drives on" },
    { "p_stop", 0.4, "Fraction", "synthetic mobility: the chance of a pause at a goal" },
    { "system_info", nil, "Path", "a CSV file of one episode's positions and draws, which every episode replays" },
    {
      "traces",
      nil,
      "Path",
      "real mobility: a GPS log, a folder of them, or a preprocessed file",
    },
    { "training_traces", nil, "Count[]", "the first and the last; by default two thirds" },
    { "validation_traces", nil, "Count[]", "likewise; by default those between the other two sets" },
    { "test_traces", nil, "Count[]", "likewise; by default the last fifth" },
    { "stride", nil, "Count", "samples of a trace from one slot to the next; by default three minutes' worth" },
    {
      "corner",
      nil,
      "number[]",
      "a log's [lat,lon] or [x,y] at the map's south-west; by default where it covers most",
    },
    { "period", 60, "Positive", "seconds between the samples that are taken from a log" },
    { "max_gap", 600, "Positive", "seconds without a fix that break a log" },
    { "samples", nil, "Count", "of each trace that is cut from a log; by default slots times stride" },
    { "min_inside", 0.8, "Fraction", "the share of such a trace that must lie on the map" },
    { "min_path", nil, "NonNegative", "the metres that it must cover; by default 4000 for each hour" },
    shape.options(),
  },
}

for name, baseline in pairs(require "sojourn.envs.migration.baselines") do
  Migration.baselines[name] = baseline
end

---@param name string
---@param value number|number[]
---@return number[]
local function ends_of(name, value)
  if type(value) == "number" then return { value, value } end
  if #value ~= 2 or value[1] > value[2] then
    fail("migration: %s must be a number or [low,high], got %s", name, text.show(value))
  end
  return value
end

--- The means of what a user cannot see.
---@class migration.Means
---@field image_mb number
---@field move_coef number
---@field workloads Tensor [servers], in Gcycles

---@param settings table
---@return migration.Means
local function means_of(settings)
  local function middle(name) return (settings[name][1] + settings[name][2]) / 2 end
  local task = middle("background_task_bits") * middle("background_density") / GIGA
  return {
    image_mb = middle("image_mb"),
    move_coef = middle("move_coef"),
    workloads = tensor.new(settings.background_load, "float64") * task,
  }
end

--- Where an observation has the user's `cell`, the present `host` and the user's `data`, and which of its columns are
--- `quantities` that the paper's network reads, or `derived` from the cell, the host and the clock.
---@param observation "partial"|"full"
---@param servers integer
---@return table
local function layout_of(observation, servers)
  if observation == "partial" then
    return { cell = 1, host = 5, data = 3, quantities = { 2, 3, 4 }, derived = { 6, 7, 8, 9, 10 } }
  end
  return { cell = 1, host = 2, data = 2 * servers + 5, quantities = tensor.range(3, 3 * servers + 5):totable() }
end

---@param self envs.Definition
local function note_unused(self)
  local options = self.options
  local of_log = { "corner", "period", "max_gap", "samples", "min_inside", "min_path", "date_order", "time_unit" }
  if not options.traces then
    local of_traces = { "training_traces", "validation_traces", "test_traces", "stride" }
    self:note_unused(tables.join(of_traces, of_log, { not options.system_info and "decimal" or nil }), "without traces")
  elseif traces.read(options).ids then
    self:note_unused(of_log, "with preprocessed traces")
  end
  if options.traces or options.system_info then self:note_unused({ "p_go", "p_stop" }, "with positions from a file") end
  if options.system_info then
    self:note_unused(tables.join({ "slots", "user_rate", "background_load", "load_seed" }, RANGES), "with system_info")
  elseif loads.source(options, self.servers) ~= "random" then
    self:note_unused({ "load_seed" }, "without background_load=random")
  end
end

function Migration:setup()
  local options, settings = self.options, tables.merge(self.options)
  if options.cols > MAX_SERVERS // options.rows then
    fail("migration: cols times rows must be at most %d, got %d by %d", MAX_SERVERS, options.cols, options.rows)
  elseif options.traces and options.system_info then
    fail("migration: give traces or system_info, not both; the latter holds a path of its own")
  elseif #options.wireless_rates == 0 then
    fail("migration: wireless_rates must have at least one rate")
  end
  self.servers, self.slots = options.cols * options.rows, options.slots
  self.layout = layout_of(options.observation, self.servers)
  for _, name in ipairs(RANGES) do
    settings[name] = ends_of(name, options[name])
  end
  settings.background_load = loads.of(options, self.servers)
  self.means = means_of(settings)

  if options.traces then
    settings.paths, self.mobility = traces.for_purpose(options)
  elseif options.system_info then
    self.replay = system_info.read(options, self.servers)
    self.slots, self.means = #self.replay.record, self.replay.means
    settings.record, settings.slots = self.replay.record, self.slots
  else
    shape.refuse_unused(options, "traces")
  end
  note_unused(self)
  settings.fully_observed = options.observation == "full"
  self.world = native.world(settings)
end

---@return userdata
function Migration:simulator() return self.world:simulator() end

---@return envs.Spaces.options
function Migration:spaces()
  local seen = { "cell", "wireless_rate", "data", "cycles", "host" }
  seen = tables.join(seen, { "user_column", "user_row", "host_column", "host_row", "inverse_slots_left" })
  if self.options.observation == "full" then
    seen = tables.join(
      { "cell", "host" },
      numbered("compute_delay_%d", self.servers),
      numbered("other_delay_%d", self.servers),
      { "wireless_rate", "cycles", "data" },
      numbered("workload_%d", self.servers)
    )
  end
  return { observation_names = seen, action_names = numbered("server %d", self.servers) }
end

--- The system info of the episode that a copy is playing, as `csv.write` takes it and `system_info=FILE` reads it.
---@param state table from `env:get_state()`
---@param copy? Count 1 unless given
---@return table[] rows one for each slot, to which an `action` may be added
---@return string[] columns
function Migration:system_info(state, copy)
  local keys, inputs = state.batch.key:narrow(1, copy or 1, 1), state.batch.input:narrow(1, copy or 1, 1)
  return system_info.rows(self.world:record(keys, inputs)[1])
end

--- The centre of a server's cell, in metres.
---@param server Count
---@return number x
---@return number y
function Migration:position(server)
  local options = self.options
  return ((server - 1) % options.cols + 0.5) * options.width / options.cols,
    ((server - 1) // options.cols + 0.5) * options.height / options.rows
end

--- North is up. Each cell shows the mean seconds of its background work, the host is in brackets and the user is `*`.
---@param state table
---@return string
function Migration:render(state)
  local options, lines = self.options, {}
  local function place(position, length, cells)
    local index = position // (length / cells)
    return math.max(0, math.min(cells - 1, index))
  end
  local user_column = place(state.x, options.width, options.cols)
  local user = place(state.y, options.height, options.rows) * options.cols + user_column + 1
  for row = options.rows, 1, -1 do
    local cells = {}
    for server = (row - 1) * options.cols + 1, row * options.cols do
      local load = ("%2.0f%s"):format(self.means.workloads[server] / options.cpu, server == user and "*" or " ")
      cells[#cells + 1] = (server == state.host and "[%s]" or " %s "):format(load)
    end
    lines[#lines + 1] = table.concat(cells):gsub(" +$", "")
  end
  local latency = state.uplink + state.backhaul + state.compute + state.migration
  return ("%s\nslot %d of %d: user * in cell %d, host [%d], %.1f s so far"):format(
    table.concat(lines, "\n"),
    state.slot,
    self.slots,
    user,
    state.host,
    latency
  )
end

return Migration
