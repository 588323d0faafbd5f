--- Checks that what a log was taken for is what it holds.
local tables = require "sojourn.core.tables"

local plausibility = {}

local METRES_A_DEGREE = 111000

--- The straight way between two positions that are near each other.
---@param kind string of the log
---@param east number
---@param north number
---@param from { east: number, north: number }
---@return number metres
function plausibility.distance(kind, east, north, from)
  local across, up = east - from.east, north - from.north
  if kind == "degrees" then
    across, up = across * METRES_A_DEGREE * math.cos(math.rad(north)), up * METRES_A_DEGREE
  end
  return math.sqrt(across * across + up * up)
end

--- A fix, with all the cells of its row.
---@alias migration.Fix { time: number, east: number, north: number, cells: string[] }

--- Two vehicles that take turns in a log lose at least half of their driving when they are told apart.
local SHARE_LEFT = 0.6

--- The first of some columns that tells vehicles apart: most of the driving goes away if each fix follows the latest
--- one with the same value there.
---@param fixes migration.Fix[]
---@param positions integer[] of the columns
---@param kind string of the log
---@param max_gap number
---@return integer? position
function plausibility.hidden_ids(fixes, positions, kind, max_gap)
  table.sort(fixes, function(a, b) return a.time < b.time end)
  local function step(fix, from)
    return from and fix.time - from.time <= max_gap and plausibility.distance(kind, fix.east, fix.north, from)
  end
  return tables.filter(positions, function(position)
    local together, apart, latest = 0, 0, {}
    for index, fix in ipairs(fixes) do
      local value, length = fix.cells[position], step(fix, fixes[index - 1]) or 0
      together, apart = together + length, apart + (step(fix, latest[value]) or length)
      latest[value] = fix
    end
    return apart < SHARE_LEFT * together
  end)[1]
end

--- Whether positions that were taken for metres are degrees: they are within ±180 and not whole, and most steps are
--- under a tenth, which in metres is no way to travel and in degrees is 11 km.
---@param paths Tensor[] each [samples, 2]
---@return boolean
function plausibility.are_degrees(paths)
  local short, steps, has_fractions = 0, 0, false
  for _, path in ipairs(paths) do
    if path:abs():max():item() > 180 then return false end
    has_fractions = has_fractions or not path:equal(path:round())
    if #path > 1 then
      local lengths = (path:narrow(1, 2, #path - 1) - path:narrow(1, 1, #path - 1)):norm(2)
      short, steps = short + lengths:lt(0.1):sum():item(), steps + #lengths
    end
  end
  return has_fractions and 2 * short > steps
end

return plausibility
