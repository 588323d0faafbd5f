local envs = require "sojourn.envs"
local fail = require "sojourn.core.fail"
local presets = require "sojourn.envs.queueing.presets"
local queueing = require "sojourn.envs.queueing"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

-- These can be played step by step, as can `uniform`, which every env has under the name `random`.
local RULES = { "priority", "fbfs", "lbfs", "cmu", "maxweight", "maxpressure", "proportional", "threshold11" }

local names = {}
for name in pairs(presets) do
  names[name] = {}
end

local Queueing = envs.define {
  name = "queueing",
  description = "pick the class that each station of a queueing network serves; by default on crisscross_IH",
  objective = "average",
  metric = { name = "cost", direction = "lower", exact = "exact_cost" },
  presets = names,
  scoring = queueing.hooks,
  options = {
    { "network", nil, "Path|table", "A CSV or Lua file with a row for each class. It takes the place of a preset." },
    {
      "baselines",
      nil,
      "string[]",
      "The rules to compare with, such as [lbfs,cmu_nonpreemptive]. By default all are played.",
    },
    { "priority", nil, "(string|integer)[]", "The classes from the most urgent to the least, for the rule priority." },
    { "cap", nil, "Count", "The most jobs in an exact solve. By default it is enough for each policy." },
    { "idling", false, "boolean", "Whether the exact optimum may leave a station idle while it has jobs." },
    shape.options("file_format", "date_order", "time_unit"),
  },
}

function Queueing:setup()
  local options = self.options
  self.network =
    queueing.Network(tables.merge(shape.of(options), { preset = options.preset, network = options.network }))
  if options.network then self:note_unused({ "preset" }, "with a network of your own") end
  if options.priority then queueing.rule(self.network, "priority", options.priority) end
  for position, name in ipairs(options.baselines or {}) do
    local is_added = rawget(Queueing.baselines, name) and not tables.find(RULES, name)
    if not (is_added or name == "random") then queueing.rule(self.network, name, options.priority) end
    if tables.find(options.baselines, name) < position then fail("baselines: %s comes twice", name) end
  end
end

---@return userdata
function Queueing:simulator() return self.network.chain:simulator() end

---@return envs.Spaces.options
function Queueing:spaces()
  local options = self.options
  local steps = math.ceil(math.min(math.max(10 * self.network.relaxation_steps, 1000), 20000))
  steps = options.max_steps or options.max_time and math.ceil(options.max_time) or steps
  local network = self.network
  local function name(start, own) return start .. text.valid(own):gsub("%c", " ") end
  local function serving(activity) return name("serve class ", network.classes[activity.class].name) end
  return {
    max_steps = steps,
    warmup = steps // 5,
    observation_names = tables.map(network.classes, function(class) return name("jobs_", class.name) end),
    action_names = tables.map(network.activities, serving),
    group_names = tables.map(network.stations, function(station) return name("station_", station) end),
  }
end

---@param state table
---@return string
function Queueing:render(state)
  local network = self.network
  return text.columns(tables.map(network.activities, function(activity)
    local jobs = state.jobs[activity.class]
    return {
      "station " .. network.stations[activity.station],
      "class " .. network.classes[activity.class].name,
      ("%s %d"):format(("#"):rep(math.min(jobs, 50)), jobs),
    }
  end))
end

---@param name string
---@return envs.Baseline.options
local function rule_named(name)
  return { policy = function(env) return queueing.rule(env.model.network, name, env.options.priority) end }
end

for _, name in ipairs(RULES) do
  local function applies(env)
    return tables.find(env.options.baselines or queueing.rule_names(env.model.network, env.options.priority), name)
  end
  Queueing.baselines[name] = tables.merge(rule_named(name), { applies = applies })
end

-- The others are played when they are asked for by name.
setmetatable(Queueing.baselines, {
  __index = function(_, name)
    local is_known = name == "uniform" or name == "fcfs" or name:find("_nonpreemptive$") or name:find("^threshold%d+$")
    return is_known and rule_named(name) or nil
  end,
})

Queueing.baselines.optimal = {
  role = "bound",
  applies = function(env) return env.options.cap and queueing.choose_cap(env.model.network, env.options.cap) end,
  policy = function(env) return queueing.Exact(env.model.network, { cap = env.options.cap }):optimal_rule() end,
}

return Queueing
