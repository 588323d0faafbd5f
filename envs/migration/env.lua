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
    { "cols", 8, "Count", "How many cells there are from west to east. Each has a server." },
    { "rows", 8, "Count", "How many cells there are from south to north." },
    { "width", 8000, "Positive", "The width of the map, in metres." },
    { "height", 8000, "Positive", "The height of the map, in metres." },
    { "slots", 100, "Count", "The steps of an episode. Each is three minutes of driving." },
    { "cpu", 128, "Positive", "The speed of every server, in Gcycles/s." },
    { "fibre", 500, "Positive", "The bandwidth between servers, in Mb/s." },
    { "hop_delay", 0.02, "NonNegative", "The seconds that each hop between the user's cell and the host adds." },
    {
      "wireless_rates",
      { 60, 48, 36, 24, 12 },
      "Positive[]",
      "The wireless rate in each ring of a cell, in Mb/s, from the centre outwards.",
    },
    {
      "background_load",
      nil,
      '"sf"|"rome"|"random"|NonNegative|NonNegative[]',
      "Each server's mean number of other tasks in a slot. By default it "
        .. "is sf for 64 servers, and otherwise random.",
    },
    { "load_seed", 1, "integer", "The seed from which a random background_load is drawn, between 5 and 20." },
    { "user_rate", 2, "NonNegative", "The user's mean number of tasks in a slot. There is always at least one." },
    { "task_bits", { 4e5, 4e7 }, RANGE, "The bits of a user's task: one value, or the two ends of a uniform range." },
    {
      "density",
      { 200, 10000 },
      RANGE,
      "The cycles for each bit of a user's task: one value, or the two ends of a uniform range.",
    },
    {
      "background_task_bits",
      { 4e5, 4e7 },
      RANGE,
      "The bits of a background task: one value, or the two ends of a uniform range.",
    },
    {
      "background_density",
      { 200, 10000 },
      RANGE,
      "The cycles for each bit of a background task: one value, or the two ends of a uniform range.",
    },
    {
      "image_mb",
      { 0.5, 100 },
      RANGE,
      "The size of the service, in MB: one value, or the two ends of a uniform range.",
    },
    {
      "move_coef",
      { 1, 3 },
      RANGE,
      "The seconds that each hop of a move takes: one value, or the two ends of a uniform range.",
    },
    {
      "image_every_slot",
      false,
      "boolean",
      "Whether the image's transfer is charged even without a move, as the paper's code does.",
    },
    {
      "observation",
      "partial",
      { "partial", "full" },
      "What the agent sees. With full it also sees what each host would cost.",
    },
    { "p_go", 0.3, "Fraction", "Without traces, the chance that a user who has paused drives on." },
    { "p_stop", 0.4, "Fraction", "Without traces, the chance that a user pauses at a goal." },
    {
      "system_info",
      nil,
      "Path",
      "A CSV file of one episode's positions and draws, which every episode then replays.",
    },
    {
      "traces",
      nil,
      "Path",
      "Real journeys to play: a GPS log, a folder of them, or a preprocessed file.",
    },
    {
      "training_traces",
      nil,
      "Count[]",
      "The numbers of the first and the last trace for training. By default it gets two thirds.",
    },
    {
      "validation_traces",
      nil,
      "Count[]",
      "The first and the last trace for validation. By default it gets those between the other two sets.",
    },
    { "test_traces", nil, "Count[]", "The first and the last trace for the test. By default it gets the last fifth." },
    {
      "stride",
      nil,
      "Count",
      "How many samples of a trace lie between two slots. By default they make three minutes.",
    },
    {
      "corner",
      nil,
      "number[]",
      "The [lat,lon] or [x,y] of the map's south-west corner. By default "
        .. "the map lies where it covers most of a log.",
    },
    { "period", 60, "Positive", "The seconds between the samples that are taken from a log." },
    { "max_gap", 600, "Positive", "A log is broken where it has no fix for so many seconds." },
    {
      "samples",
      nil,
      "Count",
      "The length of each trace that is cut from a log. By default it is slots times stride.",
    },
    { "min_inside", 0.8, "Fraction", "The share of such a trace that must lie on the map." },
    {
      "min_path",
      nil,
      "NonNegative",
      "The metres that such a trace must cover. By default they are 4000 for each hour.",
    },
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
