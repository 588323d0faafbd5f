--- A saved policy that Python asks for actions.
local checkpoints = require "sojourn.folder.checkpoints"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"

---@class python.Policy
---@field private policy rl.Policy
---@field private shape? integer[] Of one observation.
---@overload fun(request: table): python.Policy
local Served = class.define "python.Policy"

function Served:init(request)
  if request.script then scripts.load(request.script) end
  if files.kind(request.path) == "file" then
    if request.checkpoint then fail("checkpoint picks among those of a run, and %s is a file", request.path) end
    local tensors, metadata = sojourn.store.load(request.path)
    if not metadata.policy then
      fail("%s describes no policy; give a run, or what `sojourn export` wrote", request.path)
    end
    self.policy = checkpoints.build_policy(request.path, metadata.policy, tensors)
    self.shape = metadata.observation and json.decode(metadata.observation)
    self.policy:eval()
  else
    local run = sojourn.run.open(request.path)
    self.policy, self.shape = run:scored_policy(request.checkpoint), (run.config.spaces or {}).observation
  end
  if self.policy.advise then
    fail("the policy of %s calls one of its env's rules at every step, so it cannot act without that env", request.path)
  end
  if request.greedy ~= nil then self.policy.greedy = request.greedy end
  self.policy:reset(sojourn.random.new(request.seed, "policy"))
end

---@return table
function Served:describe()
  local spaces = (self.policy.options or {}).spaces or {}
  return { observation = self.shape, low = spaces.low, high = spaces.high, greedy = self.policy.greedy == true }
end

---@param request table with the fields of an `envs.Info`
---@return table
function Served:act(request) return { actions = (self.policy:act(request.observation, request)) } end

---@param request table
---@return table
function Served:probabilities(request)
  return { probabilities = self.policy:probabilities(request.observation, request) }
end

---@return table
function Served:reset()
  self.policy:reset()
  return {}
end

return Served
