--- Numbers as people write them. The decimal mark of one such as 1,234 comes from the option, or else from the other
--- cells of its column, or else from those of the file.
local names = require "sojourn.csv.names"
local text = require "sojourn.core.text"

local numbers = {}

local OTHER_MARK = { ["."] = ",", [","] = "." }

--- The number, if `mark` is the decimal mark and any other separators group thousands.
---@param cell string
---@param mark string
---@return number?
local function with_mark(cell, mark)
  local sign, whole, rest = cell:match("^([+-]?)([%d '" .. OTHER_MARK[mark] .. "]*)(.*)$")
  local grouped = whole:gsub("%D%d%d%d", "_"):find("^[1-9]%d?%d?_+$") and not rest:find("[eE]")
  if whole:find("%D") and not grouped or rest:find("[ ']") or rest:find(OTHER_MARK[mark], 1, true) then return nil end
  return text.to_number(sign .. whole:gsub("%D", "") .. rest:gsub(",", "."))
end

--- What a cell is with a decimal point, and what with a decimal comma.
---@param cell string
---@return number? with_point
---@return number? with_comma
local function readings(cell)
  local whole, mark, fraction = cell:match("^(-?%d+)([.,])(%d+)$") -- most cells, which need none of what follows
  if whole then
    local decimal = tonumber(whole .. "." .. fraction)
    local thousands = #fraction == 3 and whole:find("^-?[1-9]%d?%d?$") and tonumber(whole .. fraction) or nil
    if mark == "." then return decimal, thousands end
    return thousands, decimal
  end
  cell =
    cell:gsub("^\u{2212}", "-"):gsub("\u{A0}", " "):gsub("\u{202F}", " "):gsub("\u{2009}", " "):gsub("\u{2019}", "'")
  local percent = cell:match("^(.-) ?%%$")
  local point, comma = with_mark(percent or cell, "."), with_mark(percent or cell, ",")
  if percent then return point and point / 100, comma and comma / 100 end
  return point, comma
end

--- The decimal mark of a cell that is a number with one mark and not with the other.
---@param point? number
---@param comma? number
---@return string?
local function only_mark(point, comma) return point and not comma and "." or comma and not point and "," or nil end

--- What a column, or a whole file, has shown of its decimal mark. The marks that it has shown are keys.
---@class csv.Evidence
---@field [string] any
---@field guess? { mark: string, cell: string } the latest doubt that was settled on this evidence

--- What the columns of a file share.
---@class csv.Habits: csv.Evidence
---@field decimal? string the option
---@field delimiter string
---@field has_lists? boolean whether a column such as "1,5" may be of lists, and so tell nothing about 1.234

--- Reads one column's cells, which must be trimmed.
---@class csv.Numbers
---@field takes_points boolean whether a cell that Lua reads as a number is that number, whatever it looks like
---@field package own csv.Evidence
---@field package file csv.Habits
local Numbers = {}
Numbers.__index = Numbers

---@param file csv.Habits
---@return csv.Numbers
function numbers.reader(file)
  return setmetatable({ own = {}, file = file, takes_points = file.decimal == "." }, Numbers)
end

--- Notes that a cell can only have this decimal mark.
---@package
---@param mark string
---@param cell string
---@return string? problem if an earlier cell was read on the belief that it was the other
function Numbers:note(mark, cell)
  local own, file = self.own, self.file
  if own[mark] then return nil end
  local guess = own.guess or not file[mark] and file.guess
  own[mark], file[mark] = true, true
  self.takes_points = file.decimal == "." or not file.decimal and not own[","]
  if not guess or guess.mark == mark then return nil end
  return ('%s leaves %s, above it, in doubt; give the decimal mark with decimal="." or decimal=","'):format(
    cell,
    guess.cell
  )
end

--- Looks ahead, up to the first cell that shows the decimal mark.
---@param cells string[]
function Numbers:learn(cells)
  for _, cell in ipairs(cells) do
    if cell:find("[.,]") then
      local mark = only_mark(readings(names.trim(cell)))
      if mark then return self:note(mark, cell) end
    end
  end
end

--- The decimal mark of a cell that could have either. Where nothing shows it, a point is a decimal point, but not
--- between semicolons.
---@package
---@param cell string
---@return string?
function Numbers:likely_mark(cell)
  local evidence = (self.own["."] or self.own[","]) and self.own or self.file
  local points, commas = evidence["."], evidence[","]
  local has_point = cell:find(".", 1, true)
  local mark
  if evidence == self.file and self.file.has_lists and commas and has_point then
    mark = points and "."
  elseif points or commas then
    mark = not commas and "." or not points and ","
  else
    mark = self.file.delimiter ~= ";" and has_point and "."
  end
  if mark and not evidence.guess then evidence.guess = { mark = mark, cell = cell } end
  return mark or nil
end

--- The number; or nil, and the problem if it is one of doubt.
---@param cell string
---@return number?
---@return string? problem
function Numbers:read(cell)
  if not cell:find("[^%w+-]") then return text.to_number(cell) end
  local point, comma = readings(cell)
  local shown = only_mark(point, comma)
  if shown then
    local problem = self:note(shown, cell)
    return not problem and (point or comma) or nil, problem
  end
  if point == comma or point ~= point then return point end
  local mark = self.file.decimal or self:likely_mark(cell)
  if mark then return mark == "." and point or comma end
  return nil, ('%s may be %s or %s; say which with decimal="." or decimal=","'):format(cell, point, comma)
end

--- Whether a cell is a number, with either decimal mark.
---@param cell string
---@return boolean
function numbers.is_number(cell) return (text.to_number(cell) or readings(cell) or select(2, readings(cell))) ~= nil end

return numbers
