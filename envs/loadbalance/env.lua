--- A dispatcher sends each job, as it arrives, to one of several servers of different speeds.
local Trace = require "sojourn.envs.loadbalance.trace"
local compiled = require "sojourn.envs.compiled"
local fail = require "sojourn.core.fail"
local native = require "sojourn.envs.loadbalance.native"
local numbered = require("sojourn.envs.names").numbered
local rules = require "sojourn.envs.loadbalance.rules"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local trace_parts = require "sojourn.envs.trace_parts"

local EXAMPLE = { size_distribution = "uniform", mean_gap = 100, observation = "queued", ties = "arrival_first" }

local LoadBalance = compiled.define("loadbalance", {
  metric = { name = "time_in_system", direction = "lower", also = { "time_in_system_p99" } },
  scoring = require("sojourn.envs.loadbalance").hooks,
  options = tables.join(
    { { "trace", nil, "Path", "A CSV file of jobs, with the column size and either arrival or gap." } },
    { trace_parts.options() },
    { shape.options() }
  ),
  preset = "park",
  presets = {
    park = {},
    example2 = tables.merge(EXAMPLE, { service_rates = { 2, 4 } }),
    example10 = EXAMPLE,
  },
})
rules.add_chances(LoadBalance.baselines)

---@param options table
local function check(options)
  if #options.service_rates == 0 then fail("loadbalance: service_rates must name at least one server") end
  if options.validation_share + options.test_share >= 1 then
    fail("loadbalance: validation_share and test_share must sum to less than 1, to leave jobs for training")
  end
  if options.trace then return end
  if options.horizon and not options.trace and options.horizon < options.mean_gap / 100 then
    local format = "loadbalance: horizon is %s, but the first job takes %s on average, so hardly any episode has one"
    fail(format, options.horizon, options.mean_gap)
  end
  shape.refuse_unused(options, "trace")
  local least = options.size_distribution == "uniform" and "min_size" or "pareto_scale"
  if least == "min_size" and options.min_size >= options.max_size then
    fail("loadbalance: min_size must be below max_size, got %s and %s", options.min_size, options.max_size)
  elseif options.integer_time and options[least] < 1 then
    fail("loadbalance: %s must be at least 1 unless integer_time=false, got %s", least, options[least])
  end
end

---@param self envs.Definition
local function note_unused(self)
  local options = self.options
  local sizes = { uniform = { "min_size", "max_size" }, pareto = { "pareto_shape", "pareto_scale" } }
  if options.trace then
    self:note_unused(tables.join({ "mean_gap", "size_distribution" }, sizes.uniform, sizes.pareto), "with a trace")
  else
    local of_trace = { "trace_part", "validation_share", "test_share", "decimal", "date_order", "time_unit" }
    self:note_unused(of_trace, "without a trace")
    local other = options.size_distribution == "uniform" and sizes.pareto or sizes.uniform
    self:note_unused(other, "with size_distribution=" .. options.size_distribution)
  end
end

--- A Pareto mean is held to ten times the scale, since it grows without bound as the shape falls to 1.
---@param options table
---@return number
local function typical_size(options)
  local tail = math.max(options.pareto_shape, 10 / 9)
  local mean = options.size_distribution == "pareto" and options.pareto_scale * tail / (tail - 1)
    or (options.min_size + options.max_size) / 2
  return math.min(mean, options.size_cap or mean)
end

--- The nearest of 1, 2, 5, 10, 20 and so on.
---@param value number
---@return number
local function round_figure(value)
  local power = 10.0 ^ math.floor(math.log(value, 10))
  local leading = value / power
  return power * (leading < 1.5 and 1 or leading < 3.5 and 2 or leading < 7.5 and 5 or 10)
end

function LoadBalance:setup()
  local options = self.options
  if options.integer_time == nil then options.integer_time = not options.trace end
  check(options)
  note_unused(self)
  local size = typical_size(options)
  if options.trace then
    self.trace = Trace.load(options.trace, options)
    self.part = self.trace:part(options.trace_part or options.purpose, options)
    self.part.disjoint = options.purpose ~= "training"
    -- The scales come from the training part alone, so that nothing of the test reaches the policy.
    local _, sizes = self.trace:jobs_of(self.trace:part("training", options))
    size = math.min(sizes:mean():item(), options.size_cap or math.huge)
  end
  local mean_rate = tensor.new(options.service_rates, "float64"):mean():item()
  options.time_scale = options.time_scale or round_figure(size / mean_rate)
  options.size_norm = options.size_norm or options.trace and round_figure(2 * size) or 1000
  self.jobs = math.min(options.episode_jobs, self.part and self.part.count or options.episode_jobs)
end

---@return userdata
function LoadBalance:simulator() return native.simulator(self.options, self.trace and self.trace.jobs, self.part) end

---@return envs.Spaces.options
function LoadBalance:spaces()
  local kind, servers = self.options.observation, #self.options.service_rates
  local seen = { "log_backlog", "log_finish", "log_rate", "log_job_time", "mean_log_backlog" }
  if kind == "backlog" then
    seen = tables.join(numbered("log_backlog_%d", servers), { "log_job_time" })
  elseif kind ~= "per_server" then
    seen = tables.join(numbered(kind == "park" and "mixed_%d" or "queued_%d", servers), { "job_size" })
  end
  return { observation_names = seen, action_names = numbered("server %d", servers) }
end

local LONGEST_BAR = 40

---@param state table
---@return string
function LoadBalance:render(state)
  local job = state.offered + 1
  local now, rows = state.arrival[job], { { "server", "rate", "backlog", "jobs" } }
  for server, rate in ipairs(self.options.service_rates) do
    local count = state.count[server]
    local bar = ("#"):rep(math.min(count, LONGEST_BAR)) .. (count > LONGEST_BAR and " " .. count or "")
    local backlog = math.max(0, state.free_at[server] - now)
    rows[#rows + 1] = { tostring(server), text.rounded(rate), text.rounded(backlog), bar }
  end
  return ("job %d of %d, of size %s, at time %s\n%s"):format(
    job,
    self.jobs,
    text.rounded(state.size[job]),
    text.rounded(now),
    text.columns(rows, { true, true, true })
  )
end

return LoadBalance
