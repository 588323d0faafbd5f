--- What becomes of every job of an input under a rule or a policy.
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local native = require "sojourn.envs.loadbalance.native"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local schedules = {}

--- The jobs of an episode that arrive before its horizon, and before `max_steps` or `max_time` cuts it short.
---@class loadbalance.Input
---@field number integer
---@field arrival Tensor
---@field size Tensor
---@field horizon number On the clock of `arrival`; infinite if there is none.

--- Each tensor has an element for each job.
---@class loadbalance.Schedule: loadbalance.Input
---@field action Tensor
---@field start Tensor
---@field finish Tensor

---@param env envs.Env
---@param number integer
---@param arrival Tensor
---@param size Tensor
---@param origin number
---@return loadbalance.Input
local function within_limits(env, number, arrival, size, origin)
  local horizon, limits = env.options.horizon or math.huge, env.spaces
  local is_within = (arrival - origin):lt(horizon) & (arrival - arrival[1]):lt(limits.max_time or math.huge)
  local count = math.min(is_within:sum():item(), limits.max_steps or #size)
  return {
    number = number,
    arrival = arrival:narrow(1, 1, count),
    size = size:narrow(1, 1, count),
    horizon = origin + horizon,
  }
end

--- The jobs that the env offers in the episode of that number.
---@param env envs.Env
---@param number integer
---@return loadbalance.Input
function schedules.input(env, number)
  local arrival, size = native.jobs(env.batch, number)
  return within_limits(env, number, arrival, size, 0)
end

--- All the jobs in the env's part of its trace, on the trace's own clock.
---@param env envs.Env
---@return loadbalance.Input
function schedules.whole_part(env)
  local arrival, size = env.model.trace:jobs_of(env.model.part)
  size = env.options.size_cap and size:minimum(env.options.size_cap) or size
  return within_limits(env, 1, arrival, size, env.model.part.origin)
end

--- Sends the jobs to the env's servers.
---@param env envs.Env
---@param input loadbalance.Input
---@param chooser string|Operand the name of a rule, or an action for each job
---@return loadbalance.Schedule
function schedules.play(env, input, chooser)
  local rng = random.new(env.options.seed, "policy", env.options.purpose, input.number)
  local action, start, finish = native.play(env.batch, input.arrival, input.size, chooser, rng)
  return tables.merge(input, { action = action, start = start, finish = finish })
end

--- A policy's actions on each of some inputs of the env.
---@param env envs.Env
---@param policy rl.Policy|rl.Rule
---@param inputs loadbalance.Input[]
---@return Tensor[]
function schedules.actions(env, policy, inputs)
  local chosen = {}
  policy:reset(random.new(env.options.seed, "policy", env.options.purpose))
  for first = 1, #inputs, env.copies do
    local round = table.move(inputs, first, math.min(#inputs, first + env.copies - 1), 1, {})
    local lengths = tables.map(round, function(input) return #input.size end)
    local actions = tensor.zeros({ math.max(table.unpack(lengths)), env.copies }, "int64")
    local numbers = tensor.range(first, first + env.copies - 1)
    numbers:narrow(1, 1, #round):copy_(tables.pluck(round, "number"))
    local observation, info = env:reset { inputs = numbers }
    for step = 1, #actions do
      local action, _ = policy:act(observation, info)
      actions[step] = action
      observation, _, _, _, info = env:step(action)
    end
    for copy, length in ipairs(lengths) do
      chosen[#chosen + 1] = actions:select(2, copy):narrow(1, 1, length)
    end
  end
  return chosen
end

--- Each job's time from its arrival until it finishes, or until the horizon.
---@param schedule loadbalance.Schedule
---@return Tensor
function schedules.times(schedule)
  local finish = schedule.horizon < math.huge and schedule.finish:minimum(schedule.horizon) or schedule.finish
  return finish - schedule.arrival
end

local COLUMNS, ROWS_AT_ONCE = { "input", "arrival", "size", "action", "start", "finish" }, 10000

--- Starts a CSV file with a row for each job, and returns a function that adds a schedule to it.
---@param path Path
---@return fun(schedule: loadbalance.Schedule)
function schedules.exporter(path)
  local header = csv.encode({}, { columns = COLUMNS })
  files.write(path, header)
  return function(schedule)
    for first = 1, #schedule.size, ROWS_AT_ONCE do
      local count = math.min(ROWS_AT_ONCE, #schedule.size - first + 1)
      local columns = tables.map(COLUMNS, function(name)
        local values = name == "input" and tensor.full(count, schedule.number, "int64")
        return (values or schedule[name]:narrow(1, first, count)):to("float64")
      end)
      files.append(path, csv.encode(tensor.stack(columns, 2), { columns = COLUMNS }):sub(#header + 1))
    end
  end
end

return schedules
