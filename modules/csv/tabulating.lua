--- Tables of columns, and rollouts, as the columns of a file.
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local tabulating = {}

--- The fields of a rollout that are written, in order, with the name of one value. Each is [steps, rows, ...].
local OF_ROLLOUT = {
  { "observations", "observation" },
  { "masks", "legal" },
  { "active", "active" },
  { "actions", "action" },
  { "rewards", "reward" },
  { "durations", "duration" },
  { "terminated", "terminated" },
  { "truncated", "truncated" },
  { "next_observations", "next_observation" },
}

--- Columns by name. Each is a vector or a list.
---@class csv.Columns
---@field names string[] in order
---@field values table<string, Tensor|any[]>
---@field length integer

--- Adds a column; or for a matrix, one for each of its own, with their numbers after the name.
---@param columns csv.Columns
---@param name string
---@param values any
local function add(columns, name, values)
  if tensor.is_tensor(values) and values:dim() > 1 then
    local matrix = values:flatten(2)
    for position = 1, matrix:size(2) do
      add(columns, ("%s_%d"):format(name, position), matrix:select(2, position))
    end
    return
  end
  if not (tables.is_list(values) or tensor.is_tensor(values) and values:dim() == 1) then
    fail("csv.write: column %s must be a list with no gaps or a tensor, got %s", text.show(name), text.show(values))
  elseif columns.values[name] then
    fail("csv.write: there are two columns %s", text.show(name))
  elseif columns.names[1] and #values ~= columns.length then
    local first = text.show(columns.names[1])
    fail("csv.write: column %s has %d values, but %s has %d", text.show(name), #values, first, columns.length)
  end
  columns.names[#columns.names + 1], columns.values[name], columns.length = name, values, #values
end

---@param columns csv.Columns
---@param rollout table
local function add_rollout(columns, rollout)
  local steps, rows = rollout.rewards:size(1), rollout.rewards:size(2)
  local positions = tensor.range(0, steps * rows - 1)
  add(columns, "step", positions // rows + 1)
  add(columns, "row", positions % rows + 1)
  for _, field in ipairs(OF_ROLLOUT) do
    local values = rollout[field[1]]
    if tensor.is_tensor(values) then
      add(columns, field[2], values:reshape { steps * rows, table.unpack(values.shape, 3) })
    end
  end
end

--- A rollout has a line for each step of each row. Other columns come in the order of their names.
---@param given table<string, any>
---@return csv.Columns
function tabulating.columns(given)
  local columns = { names = {}, values = {}, length = 0 }
  local is_rollout = given.episodes
    and given.observations
    and tensor.is_tensor(given.rewards)
    and given.rewards:dim() == 2
  if is_rollout then
    add_rollout(columns, given)
    return columns
  end
  for _, name in ipairs(tables.sorted_keys(given)) do
    if type(name) ~= "string" then fail("csv.write: expected a list of rows, or columns by name, got both") end
    add(columns, name, given[name])
  end
  return columns
end

local BOOLEANS = { ["true"] = true, ["false"] = false, TRUE = true, FALSE = false, True = true, False = false }

--- A column that has been read, as a tensor if it holds numbers or booleans. A missing number is NaN, and missing text
--- is empty.
---@param values any[] with false where a value is missing
---@return Tensor|string[]
function tabulating.as_tensor(values)
  local is_whole, is_boolean, has_text = true, true, false
  for index = 1, #values do
    local value = values[index]
    is_whole, has_text = is_whole and math.type(value) == "integer", has_text or type(value) == "string"
    is_boolean = is_boolean and BOOLEANS[value] ~= nil
  end
  if is_boolean and has_text then
    return tensor.new(tables.map(values, function(word) return BOOLEANS[word] end), "bool")
  end
  local gap = has_text and "" or (0 / 0)
  for index = 1, is_whole and 0 or #values do
    values[index] = values[index] or gap
  end
  return has_text and values or tensor.new(values, is_whole and values[1] and "int64" or "float64")
end

return tabulating
