--- An env's names as constants of an exported C file.
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@param comment string
---@param kind string
---@param names? string[]
---@param value_of fun(position: integer): integer
---@return string
local function enumeration(comment, kind, names, value_of)
  if not (names and names[1]) then return "" end
  local lines = tables.map(
    text.identifiers(names, "number"),
    function(word, position) return ("    $NAME_%s_%s = %d"):format(kind, word:upper(), value_of(position)) end
  )
  return ("\n/* %s */\nenum {\n%s\n};\n"):format(comment, table.concat(lines, ",\n"))
end

---@param position integer
---@return integer
local function from_zero(position) return position - 1 end

---@param names { observations: string[]?, actions: string[]?, groups: string[]? } those that the env gave
---@param spaces { groups: integer[]?, low: number[]? }
---@return string declarations in which `$NAME` is still to be filled in
return function(names, spaces)
  local inputs = enumeration("Positions in the observation.", "INPUT", names.observations, from_zero)
  local positions =
    enumeration("Positions in the actions.", "PART", spaces.low and names.actions or names.groups, from_zero)
  if spaces.low or not names.actions then return inputs .. positions end

  local choices, numbers = {}, {}
  for group, size in ipairs(spaces.groups or { #names.actions }) do
    local prefix = ""
    if spaces.groups then prefix = (names.groups and names.groups[group] or "group " .. group) .. " " end
    for number = 1, math.min(size, #names.actions - #choices) do
      numbers[#choices + 1], choices[#choices + 1] = number, prefix .. names.actions[#choices + 1]
    end
  end
  local function number_of(position) return numbers[position] end
  return inputs .. positions .. enumeration("The choices, as they are returned.", "ACTION", choices, number_of)
end
