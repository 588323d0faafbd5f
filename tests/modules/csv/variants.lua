-- Saves a table of values in the ways that people and their programs do.
local tables = require "sojourn.core.tables"

local variants = {}

local WINDOWS = { ["é"] = "\xE9", ["É"] = "\xC9", ["ä"] = "\xE4", ["\u{A0}"] = "\xA0", ["–"] = "\x96" }

local function utf16(source, order)
  return (source:gsub(utf8.charpattern, function(letter) return (order .. "I2"):pack(utf8.codepoint(letter)) end))
end

local function windows(source) return (source:gsub(utf8.charpattern, WINDOWS)) end

local function dated(format)
  return function(time) return os.date("!" .. format, time) end
end

--- A style may have: delimiter, ending, decimal, thousands, quote, pad, title, declare (a sep= line), gaps,
--- trailing (a delimiter), extra (a column), reverse, rename, respell, time, encode; and the options that it needs.
variants.styles = {
  ["a byte-order mark"] = { encode = function(source) return "\u{FEFF}" .. source end },
  ["UTF-16"] = { encode = function(source) return utf16("\u{FEFF}" .. source, "<") end },
  ["big-endian UTF-16"] = { encode = function(source) return utf16("\u{FEFF}" .. source, ">") end },
  ["UTF-16 with no mark"] = { encode = function(source) return utf16(source, "<") end },
  ["Windows-1252"] = { encode = windows },
  ["Windows-1252 thousands"] = { encode = windows, delimiter = ";", decimal = ",", thousands = "\u{A0}" },
  ["no last line ending"] = { encode = function(source) return (source:gsub("[\r\n]+$", "")) end },
  CRLF = { ending = "\r\n" },
  CR = { ending = "\r" },
  ["doubled line endings"] = { ending = "\r\r\n" },
  commas = { delimiter = "," },
  semicolons = { delimiter = ";" },
  tabs = { delimiter = "\t" },
  bars = { delimiter = "|" },
  ["decimal commas"] = { decimal = "," },
  ["semicolons and decimal commas"] = { delimiter = ";", decimal = "," },
  ["tabs and decimal commas"] = { delimiter = "\t", decimal = "," },
  ["thousands commas"] = { decimal = ".", thousands = "," },
  ["thousands points"] = { delimiter = ";", decimal = ",", thousands = "." },
  quotes = { quote = true },
  spaces = { pad = " " },
  ["upper case"] = { rename = function(name) return (name:upper():gsub("é", "É"):gsub("_", " ")) end },
  ["accents apart"] = { respell = function(name) return (name:gsub("é", "e\u{301}"):gsub("ä", "a\u{308}")) end },
  ["another order of columns"] = { reverse = true },
  ["an extra column"] = { extra = true },
  ["a delimiter at each end of line"] = { trailing = true },
  ["empty rows"] = { gaps = true },
  ["a title"] = { title = { { 'Survey "North" – first part' }, {} } },
  ["a title of several cells"] = { title = { { "Survey of the north" }, { "Made by", "Ann" } } },
  ["a sep= line"] = { delimiter = ";", declare = true },
  ["Unix times"] = { time = tostring },
  ["Unix milliseconds"] = { time = function(time) return time .. "000" end, options = { time_unit = "milliseconds" } },
  ["spreadsheet days"] = {
    time = function(time) return ("%.10f"):format(25569 + time / 86400) end,
    options = { time_unit = "spreadsheet" },
  },
  ["ISO dates with a space"] = { time = dated "%Y-%m-%d %H:%M:%S" },
  ["ISO dates with a zone"] = { time = function(time) return os.date("!%Y-%m-%dT%H:%M:%S-05:30", time - 19800) end },
  ["dates in digits"] = { time = dated "%Y%m%d%H%M%S" },
  ["days first"] = { time = dated "%d/%m/%Y %H:%M:%S" },
  ["months first"] = { time = dated "%m/%d/%y %I:%M:%S %p" },
  ["dates with points"] = { time = dated "%d.%m.%Y %H:%M:%S" },
  ["names of months"] = { time = dated "%d %b %Y %H:%M:%S" },
  ["names of days"] = { time = dated "%A, %B %d, %Y %H:%M:%S" },
}

local function cell_of(value, style, delimiter)
  local cell = value
  if type(value) == "table" then
    cell = (style.time or dated "%Y-%m-%dT%H:%M:%SZ")(value.time)
    if tonumber(cell) then cell = cell:gsub("%.", style.decimal or ".") end
  elseif type(value) == "number" then
    local whole, fraction = tostring(value):match("^([^.]*)%.?(.*)$")
    whole = whole:gsub("(%d)(%d%d%d)$", "%1" .. (style.thousands or "") .. "%2")
    cell = whole .. (fraction ~= "" and (style.decimal or ".") .. fraction or "")
  end
  if style.quote or delimiter ~= "" and cell:find(delimiter, 1, true) then cell = '"' .. cell:gsub('"', '""') .. '"' end
  return (style.pad or "") .. cell .. (style.pad or "")
end

--- The bytes of a file. `sample` has `rows` of text, numbers and { time = SECONDS }, its own `delimiter`, and perhaps a
--- `header`. Rows of one cell are labels, and stay as they are.
function variants.save(sample, style)
  local delimiter, lines = style.delimiter or sample.delimiter, {}
  if delimiter == "" and style.quote then delimiter = "," end
  local function add(row)
    local cells = tables.map(row, function(value) return cell_of(value, style, delimiter) end)
    lines[#lines + 1] = table.concat(cells, delimiter) .. (style.trailing and delimiter or "")
  end
  lines[1] = style.declare and "sep=" .. delimiter or nil
  for _, row in ipairs(style.title or {}) do
    add(row)
  end
  local header = sample.header and tables.map(sample.header, style.rename or tostring)
  for index, given in ipairs(tables.join({ header }, sample.rows)) do
    local row = tables.map(given, function(_, position)
      local value = given[style.reverse and header and #given + 1 - position or position]
      return type(value) == "string" and style.respell and index % 2 == 0 and style.respell(value) or value
    end)
    if style.extra and #row > 1 and sample.delimiter ~= "" then row[#row + 1] = index == 1 and "remark" or "seen" end
    add(row)
    if style.gaps then
      lines[#lines + 1] = ""
      lines[#lines + 1] = delimiter:rep(#row - 1)
    end
  end
  local ending = style.ending or "\n"
  return (style.encode or tostring)(table.concat(lines, ending) .. ending)
end

return variants
