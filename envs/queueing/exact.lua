--- Exact costs, on the states with at most `cap` jobs. An arrival at the cap is lost.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local rl = require "sojourn.rl"
local rule = require("sojourn.envs.queueing.rules").rule
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.envs.queueing
local queueing = {}

local LOWEST_CAP, HIGHEST_CAP, NEGLIGIBLE = 20, 5000, 5e-5
local MAX_STATES, MAX_STATES_ON_REQUEST = 1e6, 2e7
local ROWS_AT_ONCE, MAX_IMPROVEMENTS, MAX_REMEMBERED = 1 << 15, 200, 8

--- Costs are known to within this share of the mean cost over all the states.
local TOLERANCE = 5e-7

--- How closely `binding` is found: on few states, and on more than that.
local BINDING_TOLERANCE = { few = 1e-5, many = 5e-4, states = 1e5 }

--- The least cap that the jobs seldom pass under `proportional`, where each station's are geometric and independent.
---@param network queueing.Network
---@return integer
local function settled_cap(network)
  local convolved, below = {}, 0
  for cap = 0, HIGHEST_CAP do
    local chance = cap == 0 and 1 or 0
    for station, load in ipairs(network.loads) do
      chance = (1 - load) * chance + load * (convolved[station] or 0)
      convolved[station] = chance
    end
    below = below + chance
    if cap >= LOWEST_CAP and below > 1 - NEGLIGIBLE then return cap end
  end
  return HIGHEST_CAP
end

--- The cap to solve a network at; or nil, and why it is not to be solved.
---@param network queueing.Network
---@param wanted? Count
---@return integer? cap
---@return string? reason
function queueing.choose_cap(network, wanted)
  if network:is_overloaded() then return nil, "no policy is stable" end
  local cap = wanted or network.description.cap or settled_cap(network)
  local states = network:count_states(cap)
  if states <= (wanted and MAX_STATES_ON_REQUEST or MAX_STATES) then return cap end
  return nil,
    ("%d classes at cap=%d make %.2g states, and the limit is %s"):format(
      #network.classes,
      cap,
      states,
      wanted and ("%.2g"):format(MAX_STATES_ON_REQUEST) or ("%.2g unless cap is given"):format(MAX_STATES)
    )
end

---@class queueing.Exact.options
---@field cap? Count The most jobs that the network may hold. By default it is one at which the answer has settled.
---@field idling? boolean Whether the optimal policy may leave a station idle while it has jobs. Default: false.

--- `queueing.Exact(network, options)` solves nothing until it is asked, and nothing twice.
---@class queueing.Exact
---@field network queueing.Network The queueing network.
---@field cap integer The most jobs that a state may have.
---@field idling boolean Whether the optimal policy may leave a station idle while it has jobs.
---@field package capped any
---@field package costs Tensor
---@field package tolerance number
---@field package solved { probabilities: Tensor, cost: number?, binding: number? }[]
---@field package best? { probabilities: Tensor, cost: number, binding: number? }
---@overload fun(network: queueing.Network, options?: queueing.Exact.options): queueing.Exact
local Exact = class.define "queueing.Exact"
queueing.Exact, Exact.__constant = Exact, true

---@package
function Exact:init(network, given)
  local options = resolve("queueing.Exact", given)
  local cap, reason = queueing.choose_cap(network, options.cap)
  self.network, self.idling, self.solved = network, options.idling, {}
  self.cap = cap or fail("the network cannot be solved exactly: %s", reason)
end

--- Every state [count, classes].
---@return Tensor
function Exact:states()
  if not self.capped then
    local capped = self.network.chain:capped(self.cap)
    self.costs = self.network:costs(capped:states()):to("float64")
    self.capped, self.tolerance = capped, TOLERANCE * math.max(self.costs:abs():mean():item(), 1e-30)
  end
  return self.capped:states()
end

--- A policy's probabilities in every state.
---@param policy rl.Policy|rl.Rule
---@return Tensor
function Exact:probabilities(policy)
  local states, parts = self:states(), {}
  for first = 1, #states, ROWS_AT_ONCE do
    local rows = states:narrow(1, first, math.min(ROWS_AT_ONCE, #states - first + 1))
    parts[#parts + 1] = self.network:probabilities(policy, rows)
  end
  return tensor.cat(parts)
end

--- What is known of a policy. Many rules come to the same picks.
---@param exact queueing.Exact
---@param policy rl.Policy|rl.Rule|Tensor
---@return table
local function record_of(exact, policy)
  local probabilities = tensor.is_tensor(policy) and policy or exact:probabilities(policy --[[@as rl.Rule]])
  local known = tables.filter(exact.solved, function(each) return each.probabilities:equal(probabilities) end)[1]
  if known then return known end
  if #exact.solved > MAX_REMEMBERED then table.remove(exact.solved, 1) end
  table.insert(exact.solved, { probabilities = probabilities })
  return exact.solved[#exact.solved]
end

--- The long-run cost of a policy that depends on the state alone.
---@param policy rl.Policy|rl.Rule|Tensor or what `probabilities` gave for it
---@return number
function Exact:cost(policy)
  self:states()
  local record = record_of(self, policy)
  if not record.cost then
    local low, high = self.capped:evaluate(record.probabilities, self.costs, self.tolerance)
    record.cost = (low + high) / 2
  end
  return record.cost
end

--- About the share of a policy's cost that the cap hides: `cap` times the share of time at it, which is exactly so
--- for a single queue. Where it is above 0.001, `cost` is not that of the unbounded network.
---@param policy? rl.Policy|rl.Rule|Tensor as for `cost`; the optimal one unless given
---@return number
function Exact:binding(policy)
  if not policy then self:optimum() end
  local states, record = self:states(), policy and record_of(self, policy) or assert(self.best)
  if not record.binding then
    local full = states:sum(2):eq(self.cap):to("float64") * self.cap
    local tolerance = BINDING_TOLERANCE[#states <= BINDING_TOLERANCE.states and "few" or "many"]
    local low, high = self.capped:evaluate(record.probabilities, full, tolerance)
    record.binding = math.max((low + high) / 2, 1e-300)
  end
  return record.binding
end

--- Policy iteration (Howard, 1960). Each policy is evaluated only as closely as the next improvement needs.
---@param exact queueing.Exact
---@return { probabilities: Tensor, cost: number, binding: number? }
local function solve(exact)
  local probabilities = exact:probabilities(rule(exact.network, "proportional"))
  local capped, costs, low, high = exact.capped, exact.costs, 0, exact.costs:abs():mean():item()
  for round = 1, MAX_IMPROVEMENTS do
    capped:evaluate(probabilities, costs, math.max(exact.tolerance / 2, (high - low) / 20), round > 1)
    probabilities, low, high = capped:improve(costs, exact.idling)
    if high - low <= exact.tolerance then return { probabilities = probabilities, cost = (low + high) / 2 } end
  end
  return fail("the exact solve did not settle: the optimum is between %s and %s", text.rounded(low), text.rounded(high))
end

--- The least long-run cost.
---@return number
function Exact:optimum()
  self.best = self.best or solve(self)
  return self.best.cost
end

--- The optimal picks in some states, as probabilities, and which of the states are within the cap.
---@param states Tensor
---@return Tensor probabilities
---@return Tensor inside
function Exact:optimal_picks(states)
  self:optimum()
  local positions = self.capped:positions(states)
  return self.best.probabilities:index_select(1, positions:maximum(1)), positions:gt(0)
end

--- The optimal policy, as a rule for the unbounded network. Near the cap it gains by losing arrivals, so from three
--- quarters of the cap on this rule scales a state down to that size.
---@return rl.Rule
function Exact:optimal_rule()
  local function probabilities(_, states)
    local shrink = (math.max(1, 0.75 * self.cap - 2 * #self.network.classes) / states:sum(2, true)):minimum(1)
    local picks, inside = self:optimal_picks((states * shrink):floor():maximum(states:minimum(2)))
    if inside:all():item() then return picks end
    local fallback = self.network:probabilities(rule(self.network, "proportional"), states)
    return tensor.where(inside:unsqueeze(2), picks, fallback)
  end
  return rl.Rule { spaces = self.network.spaces, probabilities = probabilities }
end

return queueing
