--- Finding the best setting in a grid whose neighbouring settings do about alike, without trying them all.
local tables = require "sojourn.core.tables"

local search = {}

--- The first lattice has about so many values of each parameter, and the search goes on from so many of the best.
local COARSE_VALUES, FOLLOWED = 6, 3

--- Of some settings, by their numbers, those that have a figure, from the best.
---@alias scoring.Ranking fun(settings: integer[]): integer[]

--- Every combination of one number from each list, as a setting. The last parameter counts fastest.
---@param positions integer[][]
---@param sizes integer[]
---@return integer[]
local function settings_at(positions, sizes)
  local numbers = { 0 }
  for parameter, size in ipairs(sizes) do
    local longer = {}
    for _, number in ipairs(numbers) do
      for _, position in ipairs(positions[parameter]) do
        if position >= 0 and position < size then longer[#longer + 1] = number * size + position end
      end
    end
    numbers = longer
  end
  return tables.map(numbers, function(number) return number + 1 end)
end

---@param setting integer
---@param sizes integer[]
---@param strides integer[]
---@return integer[] # the setting, and those that are a stride from it in any of the parameters
local function around(setting, sizes, strides)
  local positions, rest = {}, setting - 1
  for parameter = #sizes, 1, -1 do
    local position, stride = rest % sizes[parameter], strides[parameter]
    positions[parameter], rest = { position - stride, position, position + stride }, rest // sizes[parameter]
  end
  return settings_at(positions, sizes)
end

--- Tries the neighbours of the best settings, until they have none that is untried.
---@param tried table<integer, true> which it adds to
---@param sizes integer[]
---@param strides integer[]
---@param rank scoring.Ranking
---@param followed integer
local function climb(tried, sizes, strides, rank, followed)
  repeat
    local ranked, has_grown = rank(tables.sorted_keys(tried)), false
    for place = 1, math.min(followed, #ranked) do
      for _, setting in ipairs(around(ranked[place], sizes, strides)) do
        has_grown, tried[setting] = has_grown or not tried[setting], true
      end
    end
  until not has_grown
end

--- Goes from a coarse lattice to the whole grid by a rough measure, and then on by a fine one until no neighbour
--- is better.
---@param sizes integer[] the number of values of each parameter
---@param rank_roughly scoring.Ranking
---@param rank_finely scoring.Ranking
---@return integer[] settings those that have been measured finely
function search.settings(sizes, rank_roughly, rank_finely)
  local strides, lattice, tried, finalists = {}, {}, {}, {}
  for parameter, size in ipairs(sizes) do
    strides[parameter], lattice[parameter] = math.ceil(size / COARSE_VALUES), {}
    for position = size - 1, 0, -strides[parameter] do
      table.insert(lattice[parameter], position)
    end
  end
  for _, setting in ipairs(settings_at(lattice, sizes)) do
    tried[setting] = true
  end
  repeat
    strides = tables.map(strides, function(stride) return math.ceil(stride / 2) end)
    climb(tried, sizes, strides, rank_roughly, FOLLOWED)
  until math.max(1, table.unpack(strides)) == 1
  local ranked = rank_roughly(tables.sorted_keys(tried))
  for place = 1, math.min(FOLLOWED, #ranked) do
    finalists[ranked[place]] = true
  end
  climb(finalists, sizes, strides, rank_finely, 1)
  return tables.sorted_keys(ranked[1] and finalists or tried)
end

return search
