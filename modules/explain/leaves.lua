--- A leaf of a tree has an order of preference for each group of choices, and takes the first that is legal.
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local leaves = {}

--- The changes to a leaf that a search for a cut weighs.
local MOST_CHANGES = 8

--- Decisions to learn from. Each tensor has a row for each.
---@class explain.Lessons
---@field observations Tensor float64
---@field legal Tensor [rows, choices], the groups one after another
---@field losses Tensor What each choice loses against the best of its group; 0 if it is not legal.
---@field sizes integer[] Of the groups.

--- For each group, all its choices from the most preferred down.
---@alias explain.Orders integer[][]

--- Some of the lessons.
---@param lessons explain.Lessons
---@param wanted Tensor a flag for each row
---@return explain.Lessons? # unless there are none
function leaves.subset(lessons, wanted)
  local rows = wanted:nonzero():flatten()
  if #rows == 0 then return nil end
  local function picked(name) return lessons[name]:index_select(1, rows) end
  return {
    observations = picked "observations",
    legal = picked "legal",
    losses = picked "losses",
    sizes = lessons.sizes,
  }
end

--- One group's part of some rows.
---@param values Tensor
---@param sizes integer[]
---@param group integer
---@return Tensor
function leaves.part(values, sizes, group)
  local first = 1
  for earlier = 1, group - 1 do
    first = first + sizes[earlier]
  end
  return values:narrow(2, first, sizes[group])
end

--- A group's lessons with the choices in their order of preference.
---@param lessons explain.Lessons
---@param group integer
---@param order integer[]
---@return Tensor places of the choice that each row takes
---@return Tensor losses of that choice
---@return Tensor gains [rows, choices]: what each legal choice would gain in its stead
local function consider(lessons, group, order)
  local columns = tensor.new(order, "int64")
  local legal = leaves.part(lessons.legal, lessons.sizes, group):index_select(2, columns):to("float64")
  local losses = leaves.part(lessons.losses, lessons.sizes, group):index_select(2, columns)
  local places = legal:argmax(2)
  local own = losses:gather(2, places:unsqueeze(2))
  return places, own:squeeze(2), (own - losses) * legal
end

--- Sums of rows by the place of the choice that they take.
---@param places Tensor
---@param amounts Tensor [rows, choices]
---@return number[][]
local function by_place(places, amounts)
  return tensor.zeros({ amounts:size(2), amounts:size(2) }, "float64"):index_add(1, places, amounts):totable()
end

--- What each row loses under some orders.
---@param lessons explain.Lessons
---@param orders explain.Orders
---@return Tensor
function leaves.losses(lessons, orders)
  local total = tensor.zeros(#lessons.losses, "float64")
  for group, order in ipairs(orders) do
    total:add_((select(2, consider(lessons, group, order))))
  end
  return total
end

--- Orders that lose less than some given ones, as far as moving one choice forward at a time can make them.
---@param lessons explain.Lessons
---@param orders? explain.Orders by default the choices by their numbers
---@return explain.Orders
function leaves.fit(lessons, orders)
  return tables.map(lessons.sizes, function(size, group)
    local order = orders and tables.join(orders[group]) or tensor.range(1, size):totable()
    for _ = 1, 4 * size do
      local places, losses, gains = consider(lessons, group, order)
      local sums, most, move = by_place(places, gains), 1e-9 * losses:sum():item(), nil
      for from = 2, size do
        local gain = 0
        for to = from - 1, 1, -1 do
          gain = gain + sums[to][from]
          if gain > most then
            most, move = gain, { from, to }
          end
        end
      end
      if not move then break end
      table.insert(order, move[2], table.remove(order, move[1]))
    end
    return order
  end)
end

--- What each row would gain by each of the changes that mend the most, if they were made in the right rows alone.
---@param lessons explain.Lessons
---@param orders explain.Orders
---@return Tensor? gains [rows, changes], unless nothing is lost
function leaves.changes(lessons, orders)
  local changes = {}
  for group, order in ipairs(orders) do
    local places, _, gains = consider(lessons, group, order)
    for to, sums in ipairs(by_place(places, gains:relu())) do
      for from, promise in ipairs(sums) do
        local function column() return gains:select(2, from) * places:ge(to) end
        changes[#changes + 1] = promise > 0 and { promise = promise, number = #changes, column = column } or nil
      end
    end
  end
  table.sort(changes, function(a, b) return a.promise > b.promise or a.promise == b.promise and a.number < b.number end)
  local columns = tables.map(table.move(changes, 1, MOST_CHANGES, 1, {}), function(each) return each.column() end)
  return columns[1] and tensor.stack(columns, 2)
end

--- For each group, the choices that some row takes, in their order.
---@param lessons explain.Lessons
---@param orders explain.Orders
---@return integer[][]
function leaves.taken(lessons, orders)
  return tables.map(orders, function(order, group)
    local places = tables.distinct(consider(lessons, group, order):totable())
    return tables.map(places, function(place) return order[place] end)
  end)
end

return leaves
