--- Exact costs that the cap does not distort. A cap loses arrivals, which flatters a policy that lets jobs pile up, so
--- it is raised until it hardly binds under the policy at hand.
local class = require "sojourn.core.class"
local exact = require "sojourn.envs.queueing.exact"
local tables = require "sojourn.core.tables"

--- Shares of the cost that the cap may hide: what is asked for while solves are cheap, and what is accepted.
local WANTED, ACCEPTED = 2e-5, 1e-3
local CHEAP_STATES, MAX_STATES, GROWTH, LEAST_CAP_TO_FORECAST = 2e4, 4e5, 1.5, 60

---@class queueing.Caps
---@field solvers queueing.Exact[] At ever higher caps.
---@field first integer The position of the one at which the optimum has settled. Other policies start there, since at
--- a lower cap one could seem to beat it.
---@field is_given boolean Whether the user has set the cap. It is then raised only if it must be, and cheaply.
---@field private lower? queueing.Exact[]
---@field highest? integer The highest cap that has given a figure.
---@overload fun(solver: queueing.Exact, is_given: boolean): queueing.Caps
local Caps = class.define "queueing.Caps"

function Caps:init(solver, is_given)
  self.solvers, self.first, self.is_given = { solver }, 1, is_given
end

--- A forecast from a third and from half of the cap, which costs a tenth of a solve. Tails are close to geometric.
---@private
---@param binding_of fun(solver: queueing.Exact): number
---@return number
function Caps:forecast(binding_of)
  local solver = self.solvers[1]
  self.lower = self.lower
    or tables.map(
      { 3, 2 },
      function(part) return exact.Exact(solver.network, { cap = solver.cap // part, idling = solver.idling }) end
    )
  local low, high = self.lower[1], self.lower[2]
  local below, above = binding_of(low) / low.cap, binding_of(high) / high.cap
  return solver.cap * above * math.min(1, above / below) ^ ((solver.cap - high.cap) / (high.cap - low.cap))
end

--- The position of the first solver whose cap hardly binds; or nil, and why there is none.
---@private
---@param binding_of fun(solver: queueing.Exact): number
---@return integer?
---@return string? reason
function Caps:settle(binding_of)
  local before, lowest = math.huge, self.solvers[1]
  local is_dear = lowest.cap >= LEAST_CAP_TO_FORECAST and lowest.network:count_states(lowest.cap) > 5 * CHEAP_STATES
  if is_dear and self.first == 1 and self:forecast(binding_of) <= ACCEPTED / 2 then
    self.highest = self.highest or lowest.cap
    return 1
  end
  for position = self.first, math.huge do
    local solver = self.solvers[position]
    local binding, higher = binding_of(solver), math.ceil(GROWTH * solver.cap)
    local limit = (self.is_given or binding <= ACCEPTED) and CHEAP_STATES or MAX_STATES
    -- Once the share of time at the cap falls at all, it falls geometrically, or a little faster.
    local needed = higher
    if binding > ACCEPTED and binding < before and before < math.huge and solver.cap >= LEAST_CAP_TO_FORECAST then
      local lower = self.solvers[position - 1].cap
      local fall = math.log(before / lower / (binding / solver.cap)) / (solver.cap - lower)
      needed = math.max(higher, solver.cap + 0.7 * math.log(binding / ACCEPTED) / fall)
    end
    if binding <= (self.is_given and ACCEPTED or WANTED) or solver.network:count_states(needed) > limit then
      if binding <= ACCEPTED then
        self.highest = math.max(self.highest or 0, solver.cap)
        return position
      end
      local advice = self.is_given and "raise cap, or leave it out" or "a cap that does not would take too many states"
      return nil, ("cap=%d turns away too many jobs under it (%s)"):format(solver.cap, advice)
    end
    before = binding
    self.solvers[position + 1] = self.solvers[position + 1]
      or exact.Exact(solver.network, { cap = higher, idling = solver.idling })
  end
end

--- The solver whose optimum holds; or nil, and why none does.
---@return queueing.Exact?
---@return string? reason
function Caps:for_optimum()
  local position, reason = self:settle(function(solver) return solver:binding() end)
  if not position then
    return nil, (reason --[[@as string]]):gsub("under it", "under the optimal policy")
  end
  self.first = position
  return self.solvers[position]
end

--- A policy's cost; or nil, and why it has none.
---@param policy rl.Policy|rl.Rule
---@return number?
---@return string? reason
function Caps:cost(policy)
  local position, reason = self:settle(function(solver) return solver:binding(policy) end)
  return position and self.solvers[position]:cost(policy), reason
end

return Caps
