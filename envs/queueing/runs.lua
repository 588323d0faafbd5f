--- Independent runs of a network's chain, which go on from where they stopped.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local shallow = require "sojourn.envs.queueing.shallow"
local tensor = require "sojourn.tensor"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.envs.queueing
local queueing = {}

--- With so few classes the states repeat, and asking a network once about each beats running it at every move.
local MAX_CLASSES_TO_CACHE = 4

--- `queueing.Runs(network, rng, count, first)`: runs that start empty, numbered from `first` (1). Each has its own
--- streams, keyed by `rng` and its number, so it meets the same events under every policy and in any company.
---@class queueing.Runs
---@field network queueing.Network The queueing network.
---@field jobs Tensor [runs, classes]: where they are. May be set.
---@field package events Stream[]
---@field package choices Stream[]
---@overload fun(network: queueing.Network, rng: Stream, count: Count, first?: Count): queueing.Runs
local Runs = class.define "queueing.Runs"
queueing.Runs = Runs

---@package
function Runs:init(network, rng, count, first)
  self.network, self.jobs = network, tensor.zeros({ count, #network.classes }, "int64")
  self.events, self.choices = {}, {}
  for index = 1, count do
    local number = (first or 1) + index - 1
    self.events[index], self.choices[index] = rng:split(number, "events"), rng:split(number, "choices")
  end
end

--- Drops all but `count` of the runs, from position `first` on.
---@param count Count
---@param first Count
function Runs:keep(count, first)
  self.jobs = self.jobs:narrow(1, first, count):clone()
  self.events = table.move(self.events, first, first + count - 1, 1, {})
  self.choices = table.move(self.choices, first, first + count - 1, 1, {})
end

--- What `play` needs of a policy, if it is the faster way to run it or the only one.
---@nodoc
---@param policy any
---@param by_decisions? any whether the runs hold their picks or count cycles
---@return queueing.Shallow?
function Runs:weights_to_play(policy, by_decisions)
  if #self.network.classes <= MAX_CLASSES_TO_CACHE and not policy.remembers then return nil end
  return shallow.of_policy(self.network, policy, by_decisions)
end

--- Runs a policy that the simulator knows: see `play.h`.
---@nodoc
---@param weights queueing.Shallow
---@param settings table
---@return table
function Runs:play(weights, settings)
  local played = self.network.chain:play(self.jobs, self.events, self.choices, weights, settings)
  self.jobs = played.jobs
  return played
end

--- Runs any policy that depends on the state alone: see `rollout.h`.
---@nodoc
---@param policy any
---@param settings table
---@param figures_of? fun(states: Tensor, probabilities: Tensor): Tensor what to sum over the steps
---@return table
function Runs:ask(policy, settings, figures_of)
  if policy.is_recurrent and policy:is_recurrent() then fail("the policy must depend on the state alone") end
  local function judge(states, mask)
    local probabilities = policy:probabilities(states, { mask = mask })
    return probabilities, figures_of and figures_of(states, probabilities)
  end
  local outcome = self.network.chain:roll_out(self.jobs, self.events, self.choices, judge, settings)
  self.jobs = outcome.jobs
  return outcome
end

---@class queueing.roll_out.options
---@field length Count The decisions in each run.
---@field by_moves? boolean Whether to leave out the steps on which no job moves. Default: false.
---@field skip? Count The steps for which the stations hold their picks. Default: 1.
---@field cycles? Count Ends a run early, after this many returns to the empty state.

---@class queueing.Rollout
---@field states Tensor [rows, classes]. A state that was visited often may have just one row.
---@field probabilities Tensor What the policy gives in each of those states, as [rows, activities].
---@field visits Tensor [decisions + 1, runs]: the row of the state at each decision, and after the last.
---@field costs Tensor [decisions, runs]: the mean over the steps of each decision.
---@field steps Tensor [runs]: the steps of the chain, which differ with `by_moves` and `cycles`.
---@field actions? Tensor [decisions, runs, stations], with `skip`.

--- Runs a policy, and records it.
---@param policy rl.Policy|rl.Rule
---@param given queueing.roll_out.options
---@return queueing.Rollout
function Runs:roll_out(policy, given)
  local options, network, count = resolve("queueing.roll_out", given), self.network, #self.jobs
  local skip, by_decisions = options.skip, options.skip > 1 or options.cycles
  if by_decisions and options.by_moves then fail("roll_out: by_moves goes with neither skip nor cycles") end
  local weights = self:weights_to_play(policy, by_decisions)
  local settings = { length = options.length * skip, by_moves = options.by_moves }
  local rollout
  if weights then
    settings.segments, settings.every = 1, 1
    rollout = self:play(weights, settings)
    rollout.visits = tensor.range(1, #rollout.states * count):reshape(-1, count)
    rollout.states = rollout.states:reshape(-1, #network.classes)
    rollout.probabilities = rollout.probabilities:reshape(-1, #network.activities)
  else
    settings.records, settings.skip, settings.cycles = true, skip, options.cycles or 0
    rollout = self:ask(policy, settings)
  end
  local steps = #rollout.visits - 1
  rollout.costs = network:costs(rollout.states):index_select(1, rollout.visits:narrow(1, 1, steps))
  if skip > 1 then
    rollout.costs = rollout.costs:reshape(-1, skip, count):mean(2)
    rollout.visits = rollout.visits:index_select(1, tensor.range(1, steps + 1, skip))
  end
  return rollout
end

--- The states of all the runs under one of the network's rules, at `count` times that are `every` steps apart.
---@param rule rl.Rule
---@param count Count
---@param every Count
---@return Tensor states [count × runs, classes]
function Runs:sample_states(rule, count, every)
  local weights = rule.shallow or fail("sample_states: the rule must come from queueing.rule")
  local states = self:play(weights, { length = count * every, segments = 1, every = every }).states
  return states:narrow(1, 2, count):reshape(-1, #self.network.classes)
end

return queueing
