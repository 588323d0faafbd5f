--- Gymnasium envs, named as `gym:Acrobot-v1` or by a Python file. Each is defined as one in Lua would be, by methods
--- that pass on what a Python process has done.
local Driver = require "sojourn.envs.gym.driver"
local define = require("sojourn.envs.definition").define
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local rl = require "sojourn.rl"

local gym = {}

--- By the options of their envs, which the instances have.
---@type table<table, gym.Driver>
local drivers = setmetatable({}, { __mode = "k" })

local METHODS = {}

function METHODS:spaces()
  local found = drivers[self.options].described
  return {
    observation = found.observation,
    picture = found.picture,
    actions = found.actions,
    max_steps = found.max_steps,
  }
end

---@param episode integer
function METHODS:reset(episode) drivers[self.options]:begin(self, episode) end

function METHODS:observe()
  if not self.observation then drivers[self.options]:catch_up(true) end
  return self.observation
end

function METHODS:mask() return self.legal end

---@param action number|number[]
function METHODS:step(action) return drivers[self.options]:take_outcome(self, action) end

function METHODS:metrics() return self.figures or {} end

---@param env envs.Env
---@param instances envs.Definition[]
---@return gym.Driver
local function start_driver(env, instances)
  local driver = Driver(env, instances)
  drivers[env.options] = driver
  for _, name in ipairs(driver.described.rules) do
    local function policy(played)
      return rl.Rule { spaces = played.spaces, act = function() return played.driver:act(name) end }
    end
    env.definition.baselines[name] = { policy = policy }
  end
  return driver
end

---@type table<string, envs.Definition>
local definitions = {}

--- It starts no Python; `envs.make` does.
---@param name string
---@return envs.Definition
function gym.find(name)
  local is_file = not name:find("^gym:")
  if is_file and files.kind(name) ~= "file" then fail("cannot open %s: no such file", name) end
  local source = is_file and files.absolute(name) or name
  if definitions[source] then return definitions[source] end
  local definition = define {
    name = is_file and select(2, files.split(source)) or name,
    description = "a Gymnasium env",
    options = {
      {
        "python",
        "python3",
        "string",
        "The Python that has Gymnasium and the env, as a command or a path. A command also takes python=PATH.",
      },
      {
        "kwargs",
        nil,
        "table<string, any>|string[]",
        "The arguments with which Python makes the env, as in [size=5,windy=true].",
      },
    },
    scoring = { episodes = 200, validation_episodes = 32 },
  }
  for method, action in pairs(METHODS) do
    definition[method] = action
  end
  definition.declaration.path, definition.declaration.start_driver = is_file and source or nil, start_driver
  definitions[source] = definition
  return definition
end

return gym
