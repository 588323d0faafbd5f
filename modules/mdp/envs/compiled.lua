--- The outcomes of an env in C, from its hook `transition`. It has the methods of `mdp.Source`.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local key_of = require("sojourn.mdp.envs.native").key
local tables = require "sojourn.core.tables"

--- The work of an outcome, which crosses into C three times.
local OUTCOME_WORK = 10

--- The batch's own fields that an env has no business with. It may read `steps` and `time`.
local PASSED_OVER = { "input", "key", "total_reward", "scored_time", "scored_reward" }

---@class mdp.Compiled
---@field env envs.Env
---@field scratch envs.Env In which steps are tried.
---@field names string[] Of the fields that are no streams.
---@overload fun(env: envs.Env): mdp.Source
local Compiled = class.define "mdp.Compiled"

function Compiled:init(env)
  self.env, self.scratch, self.weight, self.fixed, self.blank = env, env:remake {}, 1, {}, {}
  self.scratch:reset()
  local left_out = tables.join(PASSED_OVER, env.definition.declaration.streams)
  self.names = tables.filter(
    tables.sorted_keys(self.scratch.batch:get_state()),
    function(name) return not tables.find(left_out, name) end
  )
end

---@param source mdp.Compiled
---@param env envs.Env
---@return table
local function fields_of(source, env)
  local state, fields = env.batch:get_state(), {}
  for _, name in ipairs(source.names) do
    fields[name] = state[name]:totable()[1]
  end
  return fields
end

function Compiled.has_spoiled_data() return false end

function Compiled.position() return "" end

function Compiled.reader_of() return "" end

function Compiled:present() return fields_of(self, self.env) end

function Compiled.keep(_, after) return after, 0 end

function Compiled.present_key(_, observation, info) return key_of(observation, info.mask) end

function Compiled:outcomes(before, action, visit)
  local batch, transition, total = self.scratch.batch, self.env.definition.transition, 0
  for index = 1, math.maxinteger do
    batch:set_state(before)
    local chance, reward, terminated, duration = transition(batch, action, index)
    if not chance then break end
    local key = not terminated and self:present_key(batch:observe()) or nil
    if chance > 0 then visit(OUTCOME_WORK, chance, fields_of(self, self.scratch), key, reward, duration) end
    total = total + chance
  end
  if math.abs(total - 1) > 1e-9 then fail("the chances that its hook transition gives add up to %.9g, not 1", total) end
end

function Compiled:decisions(before, rule, visit)
  local played = self.scratch:baseline(rule.declared.name, rule.declared.parameters)
  local unused = played.rng:get_state()
  local action = played:act(self.scratch.batch:set_state(before)):totable()[1]
  if not played.rng:get_state():equal(unused) then fail("it draws its actions in C") end
  visit(action, 1, before)
end

return Compiled
