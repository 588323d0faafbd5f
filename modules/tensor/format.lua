--- A tensor as text, with the middle of long dimensions left out.
local text = require "sojourn.core.text"

local LONGEST, EDGE = 8, 3

--- Nested lists of the elements' texts, with "..." where slices are left out.
---@param values Tensor
---@param widths { most: integer }
---@return table|string
local function cells_of(values, widths)
  if values:dim() == 0 then
    local value = values:item()
    local cell = math.type(value) == "float" and text.rounded(value, 5) or tostring(value)
    widths.most = math.max(widths.most, #cell)
    return cell
  end
  local cells, size = {}, #values
  for position = 1, size > LONGEST and 2 * EDGE + 1 or size do
    local index = size > LONGEST and position > EDGE and size - 2 * EDGE - 1 + position or position
    cells[position] = size > LONGEST and position == EDGE + 1 and "..." or cells_of(values:select(1, index), widths)
  end
  return cells
end

---@param cells table|string
---@param width integer
---@param depth integer
---@return string
local function lay_out(cells, width, depth)
  if type(cells) == "string" then return cells == "..." and cells or (" "):rep(width - #cells) .. cells end
  local parts = {}
  for index, cell in ipairs(cells) do
    parts[index] = lay_out(cell, width, depth + 1)
  end
  return "{" .. table.concat(parts, type(cells[1]) == "table" and ",\n" .. (" "):rep(depth) or ", ") .. "}"
end

---@param values Tensor
---@return string
return function(values)
  local widths = { most = 0 }
  local cells = cells_of(values:detach(), widths)
  return ("%s%s%s [%s]%s"):format(
    lay_out(cells, widths.most, 1),
    values:dim() > 1 and "\n" or "  ",
    values.dtype,
    table.concat(values.shape, ", "),
    values.requires_grad and ", requires grad" or ""
  )
end
