--- Exact costs that the cap does not distort. A cap loses arrivals, which flatters a policy that lets jobs pile up, so
--- it is raised until it hardly binds under the policy at hand.
local class = require "sojourn.core.class"
local exact = require "sojourn.envs.queueing.exact"

--- Shares of the cost that the cap may hide: what is asked for while solves are cheap, what is accepted, and a
--- forecast that is worth trying, since tails can fall faster than forecast.
local WANTED, ACCEPTED, HOPEFUL = 2e-5, 1e-3, 1e-2
local CHEAP_STATES, MAX_STATES, GROWTH, LEAST_CAP_TO_FORECAST = 2e4, 4e5, 1.5, 60

--- A solve's time goes by its states times its cap. Beyond this the cap is raised once at most.
local MAX_WORK = 6e7

--- The share of the cost that a cap hides under some policy.
---@alias queueing.Binding fun(cap: integer): number

---@class queueing.Caps
---@field lowest queueing.Exact
---@field private solvers table<integer, queueing.Exact> By their caps.
---@field first integer The cap at which the optimum has settled. Other policies start there, since at a lower cap one
--- could seem to beat it.
---@field is_given boolean Whether the user has set the cap. It is then raised only if it must be, and cheaply.
---@field highest? integer The highest cap that has given a figure.
---@overload fun(solver: queueing.Exact, is_given: boolean): queueing.Caps
local Caps = class.define "queueing.Caps"

function Caps:init(solver, is_given)
  self.lowest, self.solvers, self.first, self.is_given = solver, { [solver.cap] = solver }, solver.cap, is_given
end

---@param cap integer
---@return queueing.Exact
function Caps:solver(cap)
  self.solvers[cap] = self.solvers[cap] or exact.Exact(self.lowest.network, { cap = cap, idling = self.lowest.idling })
  return self.solvers[cap]
end

---@param cap integer
---@return integer
local function raised(cap) return math.ceil(GROWTH * cap) end

--- The binding at `cap`, from that at two lower ones: the share of time at the cap falls about geometrically.
---@param binding_at queueing.Binding
---@param low integer
---@param high integer
---@param cap integer
---@return number
local function forecast(binding_at, low, high, cap)
  local below, above = binding_at(low) / low, binding_at(high) / high
  return cap * above * math.min(1, above / below) ^ ((cap - high) / (high - low))
end

--- Whether raising the cap to this is worth the time, when the one before it hides the share `binding`.
---@private
---@param cap integer
---@param binding number
---@return boolean
function Caps:affords(cap, binding)
  local states = self.lowest.network:count_states(cap)
  if self.is_given or binding <= ACCEPTED then return states <= CHEAP_STATES end
  return states <= MAX_STATES and (states * cap <= MAX_WORK or cap == raised(self.lowest.cap))
end

--- The first cap that hardly binds; or nil, and why there is none.
---@private
---@param binding_at queueing.Binding
---@return integer? cap
---@return string? reason
function Caps:settle(binding_at)
  local cap, lower = self.first, nil ---@type integer, any
  -- A third and a half of the cap cost a tenth of a solve. Where they leave a doubt, the cap itself is solved.
  local is_dear = cap >= LEAST_CAP_TO_FORECAST and self.lowest.network:count_states(cap) > 5 * CHEAP_STATES
  if is_dear and cap == self.lowest.cap and forecast(binding_at, cap // 3, cap // 2, cap) <= ACCEPTED / 2 then
    self.highest = self.highest or cap
    return cap
  end
  local binding = binding_at(cap)
  while binding > (self.is_given and ACCEPTED or WANTED) do
    -- Once the binding falls, it shows which cap will be needed, and none is tried on the way to one out of reach.
    local needed, is_falling = raised(cap), lower and cap >= LEAST_CAP_TO_FORECAST and binding < binding_at(lower)
    while is_falling and self:affords(needed, binding) and forecast(binding_at, lower, cap, needed) > HOPEFUL do
      needed = raised(needed)
    end
    if not self:affords(needed, binding) then break end
    lower, cap = cap, raised(cap)
    binding = binding_at(cap)
  end
  if binding > ACCEPTED then
    local advice = self.is_given and "raise cap, or leave it out" or "a cap that does not would take too many states"
    return nil, ("cap=%d turns away too many jobs under it (%s)"):format(cap, advice)
  end
  self.highest = math.max(self.highest or 0, cap)
  return cap
end

--- The solver whose optimum holds; or nil, and why none does.
---@return queueing.Exact?
---@return string? reason
function Caps:for_optimum()
  local cap, reason = self:settle(function(cap) return self:solver(cap):binding() end)
  if not cap then return nil, (assert(reason):gsub("under it", "under the optimal policy")) end
  self.first = cap
  return self:solver(cap)
end

--- A policy's cost; or nil, and why it has none.
---@param policy rl.Policy|rl.Rule
---@return number?
---@return string? reason
function Caps:cost(policy)
  local asked = {}
  local function probabilities_at(cap)
    asked[cap] = asked[cap] or self:solver(cap):probabilities(policy)
    return asked[cap]
  end
  local cap, reason = self:settle(function(cap) return self:solver(cap):binding(probabilities_at(cap)) end)
  return cap and self:solver(cap):cost(probabilities_at(cap)), reason
end

return Caps
