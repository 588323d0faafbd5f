--- The share of each station's time that the jobs need.
local linalg = require "sojourn.linalg"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local loads = {}

local TINY = 1e-11

--- The rate at which jobs come to each class, from outside and from other classes.
---@param classes service.Class[]
---@param rates number[] from outside
---@param is_left_out? fun(class: service.Class): boolean those whose jobs count as going nowhere
---@return number[]
function loads.flows(classes, rates, is_left_out)
  local balance = tensor.eye(#classes, "float64")
  for from, class in ipairs(classes) do
    for to, chance in pairs(is_left_out and is_left_out(class) and {} or class.routing) do
      balance:set(to, from, balance:get(to, from) - chance)
    end
  end
  return linalg.solve(balance, tensor.new(rates, "float64"):unsqueeze(2)):flatten():maximum(0):totable()
end

--- Maximises the first variable, subject to `rows` × variables ≤ `bounds` and all being at least 0, by the simplex
--- method with Bland's rule, which cannot cycle.
---@param rows Tensor
---@param bounds Tensor none below 0
---@return Tensor variables
local function maximise_first(rows, bounds)
  local count, width = rows:size(1), rows:size(2)
  local tableau = tensor.cat({ rows, tensor.eye(count, "float64"), bounds:unsqueeze(2) }, 2)
  local gains, basis = tensor.one_hot(1, width + count + 1, "float64"), tensor.range(width + 1, width + count)
  while true do
    local entering = gains:narrow(1, 1, width + count):gt(TINY):nonzero():flatten():totable()[1]
    if not entering then break end
    local column = tableau:select(2, entering):clone()
    local ratios = tensor.where(column:gt(TINY), tableau:select(2, width + count + 1):maximum(0) / column, math.huge)
    local leaving = tensor.where(ratios:le(ratios:min() + TINY), basis, math.maxinteger):argmin():item()
    local pivot = tableau[leaving] / column[leaving]
    tableau:sub_(column:unsqueeze(2) * pivot)
    tableau[leaving]:copy_(pivot)
    gains, basis[leaving] = gains - pivot * gains[entering], entering
  end
  return tensor
    .zeros(width + count, "float64")
    :scatter(1, basis, tableau:select(2, width + count + 1))
    :narrow(1, 1, width)
end

--- The share of each class's jobs that each of its activities takes, when the busiest station is as little used as it
--- can be: the static planning problem (Harrison and López, 1999).
---@param activities service.Activity[]
---@param needs number[] for each activity, the servers that it would take to serve all of its class
---@param servers number[]
---@param classes integer
---@return number[]
local function best_shares(activities, needs, servers, classes)
  local rows = tensor.zeros({ classes + #servers, 1 + #activities }, "float64")
  rows:select(2, 1):narrow(1, 1, classes):fill_(1)
  for index, activity in ipairs(activities) do
    rows:set(activity.class, 1 + index, -1)
    rows:set(classes + activity.station, 1 + index, needs[index] / servers[activity.station])
  end
  local served = maximise_first(rows, tensor.range(1, #rows):gt(classes):to("float64")):totable()
  local sums = tensor.zeros(classes):totable()
  for index, activity in ipairs(activities) do
    sums[activity.class] = sums[activity.class] + served[1 + index]
  end
  return tables.map(activities, function(activity, index) return served[1 + index] / sums[activity.class] end)
end

--- Each station's load. Where stations share a class, they divide it as well as they can.
---@param network service.Description
---@param work number[] what each class brings in a unit of time, in mean jobs
---@param servers number[] the mean of each station's, above 0
---@return number[]
function loads.of(network, work, servers)
  local activities, result = network.activities, tensor.zeros(#servers):totable()
  local needs = tables.map(activities, function(activity) return work[activity.class] * activity.mean_time end)
  local most = math.max(table.unpack(needs))
  local shares = network.is_shared
    and most > 0
    and best_shares(activities, tables.map(needs, function(need) return need / most end), servers, #network.classes)
  for index, activity in ipairs(activities) do
    local load = needs[index] * (shares and shares[index] or 1) / servers[activity.station]
    result[activity.station] = result[activity.station] + load
  end
  return result
end

return loads
