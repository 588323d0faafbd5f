--- A policy that goes on calling a rule.
local fail = require "sojourn.core.fail"
local nn = require "sojourn.nn"
local policies = require "sojourn.rl.policy"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

local Policy = policies.Policy

---@class rl.Leaning.options
---@field rule string One of the env's baselines.
---@field parameters? table Its parameters. Default: {}.
---@field weight? Positive What the rule's action adds to its logit. Default: 4.

--- A policy whose network learns only where to depart from a rule; for real actions, by how much. It calls the rule at
--- every step, so it needs the env: `rl.play` and `rl.Collector` give it, and so does `policy:reset(rng, env)`. Its
--- options are those of `rl.Policy`, and `leaning`, a table of `rl.Leaning.options`.
---@class rl.LeaningPolicy: rl.Policy
---@overload fun(options: table): rl.LeaningPolicy
local Leaning = nn.define("rl.LeaningPolicy", Policy --[[@as table]])
rl.LeaningPolicy = Leaning

--- The env and the rule of each policy. They are no part of it, so that a copy of it can play another env.
local advisers = setmetatable({}, { __mode = "k" })

---@package
function Leaning:init(given)
  local parts = tables.merge(given)
  parts.leaning = nil
  Policy.init(self, parts)
  self.options.leaning = resolve("rl.Leaning", given.leaning, "rl.LeaningPolicy: leaning")
end

--- The rule as it plays in an env. From now on the policy takes its advice from there.
---@param env envs.Env
---@return rl.Rule
function Leaning:adviser(env)
  if not (advisers[self] and advisers[self].env == env) then
    local rule =
      types.check(env, "envs.Env", "the env"):baseline(self.options.leaning.rule, self.options.leaning.parameters)
    advisers[self] = { env = env, rule = rule }
  end
  return advisers[self].rule
end

--- Clears the memory, and takes its advice from the rule in `env` if that is given.
---@param rng? Stream
---@param env? envs.Env that it is about to play
function Leaning:reset(rng, env)
  Policy.reset(self, rng)
  if env then self:adviser(env):reset(rng and rng:split("rule")) end
end

---@package
function Leaning:advise(observation, info)
  local adviser, bounds = advisers[self], self.bounds
  if not adviser then
    fail(
      "this policy leans on the rule %s, which reads the env: call policy:reset(nil, env) first",
      self.options.leaning.rule
    )
  end
  local actions, spaces = adviser.rule:act(observation, info), adviser.env.spaces
  if bounds then return (actions:to("float32"):reshape(-1, spaces.actions) - bounds.center) / bounds.reach end
  return policies.certainty(actions, spaces.groups or spaces.actions):to("float32") * self.options.leaning.weight
end

--- The rule is Lua, so the C file declares it, and does not link until its user has written it.
---@package
function Leaning:emit_c(program, observation)
  local output, spaces = Policy.emit_c(self, program, observation), self.options.spaces
  local groups, first = spaces.groups or { output.count }, 0
  program:write("extern void $name_rule(const float *observation, float *actions);")
  program:write("float advised[%d];", spaces.low and #spaces.low or #groups)
  program:write("$name_rule(observation, advised);")
  for index, low in ipairs(spaces.low or {}) do
    local center, reach =
      program:literal((low + spaces.high[index]) / 2), program:literal((spaces.high[index] - low) / 2)
    program:write("%s[%d] += (advised[%d] - %s) / %s;", output.name, index - 1, index - 1, center, reach)
  end
  for index, size in ipairs(spaces.low and {} or groups) do
    local format = "if (advised[%d] >= 1 && advised[%d] <= %d)\n        %s[(int)advised[%d] + %d] += %s;"
    local weight = program:literal(self.options.leaning.weight)
    program:write(format, index - 1, index - 1, size, output.name, index - 1, first - 1, weight)
    first = first + size
  end
  return output
end

--- What must be said wherever the policy is handed on.
---@return string
function Leaning:caveat()
  local name, parameters = self.options.leaning.rule, self.options.leaning.parameters
  local rule = next(parameters) and ("%s with %s"):format(name, text.show(parameters)) or name
  return ("The learned policy leans on the rule %s, and calls it at every step."):format(rule)
end

---@package
function Leaning:emit_c_actions(program, output)
  local actions = Policy.emit_c_actions(self, program, output)
  local duty = "THIS FILE DOES NOT HOLD THE RULE. Define void $name_rule(const float *observation, float *actions) to "
    .. "write the rule's $NAME_ACTIONS actions, as the env takes them."
  actions.about = tables.join({ duty }, actions.about)
  return actions
end

return rl
