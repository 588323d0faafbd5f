--- A tensor as text, with the middle of long dimensions left out.
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local MOST_CELLS = 4096

--- A dimension longer than `longest` shows `edge` slices at each end.
---@alias tensor.Printing { longest: integer, edge: integer, width: integer }

---@param shape integer[]
---@return tensor.Printing
local function printing_for(shape)
  local cells = 1
  for _, size in ipairs(shape) do
    cells = cells * math.max(1, math.min(size, 8))
  end
  return cells <= MOST_CELLS and { longest = 8, edge = 3, width = 0 } or { longest = 2, edge = 1, width = 0 }
end

--- Nested lists of the elements' texts, with "..." where slices are left out.
---@param values Tensor
---@param printing tensor.Printing whose `width` grows to that of the widest element
---@return table|string
local function cells_of(values, printing)
  if values:dim() == 0 then
    local value = values:item()
    local cell = math.type(value) == "float" and text.rounded(value, 5) or tostring(value)
    printing.width = math.max(printing.width, #cell)
    return cell
  end
  local function slice(index) return index and cells_of(values:select(1, index), printing) or "..." end
  return tables.map(text.abridged(#values, printing.longest, printing.edge), slice)
end

---@param cells table|string
---@param width integer
---@param depth integer
---@return string
local function lay_out(cells, width, depth)
  if type(cells) == "string" then return cells == "..." and cells or (" "):rep(width - #cells) .. cells end
  local parts = tables.map(cells, function(cell) return lay_out(cell, width, depth + 1) end)
  return "{" .. table.concat(parts, type(cells[1]) == "table" and ",\n" .. (" "):rep(depth) or ", ") .. "}"
end

---@param values Tensor
---@return string
return function(values)
  local printing = printing_for(values.shape)
  local cells = cells_of(values:detach(), printing)
  return ("%s%s%s [%s]%s"):format(
    lay_out(cells, printing.width, 1),
    values:dim() > 1 and "\n" or "  ",
    values.dtype,
    table.concat(values.shape, ", "),
    values.requires_grad and ", requires grad" or ""
  )
end
