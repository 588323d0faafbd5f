--- Where the runs of an iteration start.
local queueing = require "sojourn.envs.queueing"
local sojourn = require "sojourn"
local tensor = sojourn.tensor

local starts = {}

local OPENING_TIMES, RULE_STEPS = 256, 50000

--- The paper starts no run from a state with more jobs than this.
local MAX_REUSED_JOBS = 300

--- A run with this many times the typical number of jobs has left the states that the networks know.
local DIVERGED_LEVEL = 30

--- Takes the runs to the steady state of the rule `proportional`, and returns states from it.
---@param runs queueing.Runs
---@return Tensor
function starts.open(runs)
  local rule, steps = queueing.rule(runs.network, "proportional"), math.ceil(runs.network.relaxation_steps)
  if runs.network:is_overloaded() then return runs:sample_states(rule, OPENING_TIMES, 10) end
  runs:sample_states(rule, 1, 5 * steps)
  return runs:sample_states(rule, OPENING_TIMES, math.ceil(10 * steps / OPENING_TIMES))
end

--- The states in a CSV file, which has the column `jobs_NAME` or `NAME` for each class.
---@param network queueing.Network
---@param options table
---@return Tensor
local function read_states(network, options)
  local columns, states = {}, {}
  for index, class in ipairs(network.classes) do
    columns[index] = { name = "jobs_" .. class.name, aliases = { class.name }, type = "Natural" }
  end
  local shape = { columns = columns, decimal = options.decimal, note_unread = true }
  shape.column_map, shape.header, shape.comment = options.start_column_map, options.start_header, options.start_comment
  for row, line in sojourn.csv.rows(options.start_file, shape) do
    local state = {}
    for index, column in ipairs(columns) do
      state[index] = row[column.name]
      if state[index] > 1e6 then
        error(("%s, line %d: %s must be at most a million"):format(options.start_file, line, column.name), 0)
      end
    end
    states[#states + 1] = state
  end
  return states[1] and tensor.new(states) or error(options.start_file .. " has no states", 0)
end

--- The same, with any advice in terms of the options for this file, as the plain ones are the network's.
---@param network queueing.Network
---@param options table
---@return Tensor
local function load_states(network, options)
  local succeeded, result = pcall(read_states, network, options)
  if succeeded then return result end
  local own = { column_map = " start_column_map=", header = " start_header=", comment = " start_comment=" }
  error((tostring(result):gsub(" ([%a_]+)=", own)), 0)
end

--- The states that starts are first drawn from. There are none for runs that go on.
---@param network queueing.Network
---@param options table the experiment's
---@param rng Stream
---@return Tensor?
function starts.candidates(network, options, rng)
  local start = options.start
  if start == "continuing" then return nil end
  if start == "load" then return load_states(network, options) end
  if start == "empty" or start == "previous_iteration" then return tensor.zeros { 1, #network.classes } end
  return queueing.Runs(network, rng, 1):sample_states(queueing.rule(network, start), RULE_STEPS // 10, 10)
end

---@param states Tensor
---@param limit number
---@return Tensor # the states, with those of more than `limit` jobs made empty
local function emptied_above(states, limit) return states * states:sum(2, true):le(limit) end

--- The candidates that a batch leaves for the next iteration.
---@param states Tensor
---@return Tensor
function starts.reusable(states) return emptied_above(states, MAX_REUSED_JOBS) end

--- Empties the runs that have diverged, and returns how many they were.
---@param runs queueing.Runs
---@return integer
function starts.recover(runs)
  local limit = DIVERGED_LEVEL * (10 + runs.network.typical_jobs)
  local diverged = runs.jobs:sum(2):gt(limit):sum():item()
  runs.jobs = emptied_above(runs.jobs, limit)
  return diverged
end

return starts
