--- Values as the prompt prints them: readable, and cut short when they are large.
local class = require "sojourn.core.class"
local manual = require "sojourn.cli.manual"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local display = {}

local MOST_ITEMS, MOST_ROWS, MOST_LINES, MOST_BYTES, DEEPEST = 40, 20, 80, 40000, 3

--- These columns come first, in this order, as they do in the files.
local LEADING = { "iteration", "total_steps", "run", "name", "policy", "reference", "role", "seed", "metric" }
LEADING = tables.join(LEADING, { "statistic", "value", "low", "high", "n", "status" })

---@param value any
---@param name string
---@return any
local function metafield(value, name) return rawget(debug.getmetatable(value) or {}, name) end

---@param value any
---@return boolean
local function is_plain(value) return type(value) == "table" and not metafield(value, "__tostring") end

--- A value that is no plain table, in a few words.
---@param value any
---@return string
local function brief(value)
  if math.type(value) == "float" then
    return value % 1 == 0 and math.abs(value) < 1e12 and ("%.1f"):format(value) or text.rounded(value, 6)
  elseif type(value) == "string" then
    return text.valid(text.show(value))
  elseif not metafield(value, "__tostring") then
    return type(value) == "function" and "function" or metafield(value, "__name") or tostring(value)
  end
  local whole = tostring(value)
  if #whole <= 70 and not whole:find("\n") then return (whole:gsub("  +", " ")) end
  local name = metafield(value, "__name") or type(value)
  return name == "sojourn.Tensor" and ("%s tensor %s"):format(value.dtype, text.show(value.shape)) or name
end

---@param count integer
---@param most integer
local function positions(count, most) return text.abridged(count, most + 1, most // 2) end

---@param value table
---@param width integer the columns that are left
---@param above table[] the tables that hold this one
---@return string
local function nested(value, width, above)
  if not is_plain(value) then return brief(value) end
  local name = metafield(value, "__name")
  local prefix = type(name) == "string" and name .. " " or ""
  if tables.find(above, value) then return prefix .. "{ itself }" end
  if #above >= (name and 1 or DEEPEST) then return prefix .. (next(value) == nil and "{}" or "{ ... }") end

  local is_list, items, inner = tables.is_list(value), {}, tables.join(above, { value })
  local keys = not is_list and tables.sorted_keys(value) or {}
  local count = is_list and rawlen(value) or #keys
  for place, position in ipairs(positions(count, is_list and #above > 0 and MOST_ITEMS // 4 or MOST_ITEMS)) do
    local key = is_list and position or keys[position]
    local label = is_list and "" or type(key) == "string" and key:match("^[%a_][%w_]*$") or ("[%s]"):format(brief(key))
    items[place] = not position and ("... %d in all"):format(count)
      or (is_list and "" or label .. " = ") .. nested(rawget(value, key), width - 2, inner)
  end
  local line = table.concat(items, ", ")
  if text.width(line) + #prefix + 4 <= width and not line:find("\n") then
    return prefix .. (items[1] and "{ " .. line .. " }" or "{}")
  end
  local lines = {}
  for _, item in ipairs(items) do
    local last = lines[#lines]
    local joins = is_list and last and not (last .. item):find("[\n{]") and #last + #item + 2 <= width
    lines[#lines + (joins and 0 or 1)] = (joins and last .. " " or "  ") .. item:gsub("\n", "\n  ") .. ","
  end
  return prefix .. "{\n" .. table.concat(lines, "\n") .. "\n}"
end

--- The columns of a list of rows, or nil if it is something else.
---@param value table
---@return string[]?
local function columns_of(value)
  local found = {}
  for _, row in next, tables.is_list(value) and value or {} do
    if not is_plain(row) then return nil end
    for key, cell in next, row do
      if type(key) ~= "string" or type(cell) == "table" then return nil end
      found[key] = true
    end
  end
  local rest = tables.filter(tables.sorted_keys(found), function(key) return not tables.find(LEADING, key) end)
  return next(found) and tables.join(tables.filter(LEADING, function(key) return found[key] end), rest) or nil
end

--- Rows under a header. The columns that do not fit are named at the end.
---@param rows table[]
---@param columns string[]
---@param width integer
---@return string
local function as_table(rows, columns, width)
  local shown, lines, right, hidden, used = positions(#rows, MOST_ROWS), { {} }, {}, {}, 0
  for _, name in ipairs(columns) do
    local cells, numeric = { name }, false
    for place, position in ipairs(shown) do
      local value = position and rows[position][name]
      numeric = numeric or type(value) == "number"
      local cell = not position and "..." or value == nil and "" or brief(value)
      cells[place + 1] = type(value) == "string" and cell:sub(2, -2) or cell
    end
    used = used + text.widest(cells) + 2
    if used - 2 > width and lines[1][1] then
      hidden[#hidden + 1] = name
    else
      for line, cell in ipairs(cells) do
        lines[line] = tables.join(lines[line] or {}, { cell })
      end
      right[#lines[1]] = numeric
    end
  end
  local footer = hidden[1] and ("\n%d rows; also %s"):format(#rows, table.concat(hidden, ", "))
    or #shown < #rows and ("\n%d rows"):format(#rows)
  return text.columns(lines, right) .. (footer or "")
end

---@param whole string
---@return string
local function cut_short(whole)
  local _, count = whole:gsub("\n", "")
  if count <= MOST_LINES and #whole <= MOST_BYTES then return whole end
  local head, position = whole:sub(1, MOST_BYTES), 0
  for _ = 1, MOST_LINES do
    position = head:find("\n", position + 1, true) or math.min(#head, position + 2000)
    if head:sub(position, position) ~= "\n" then break end
  end
  head = head:sub(1, position):gsub("[\xC0-\xFF][\x80-\xBF]*$", ""):gsub("\n$", "")
  return ("%s\n... %d bytes more"):format(head, #whole - #head)
end

---@param value any
---@return string
function display.text(value)
  local width = system.terminal_width(1) or 100
  if class.is_instance(value, class.known["plot.Chart"] or {}) then
    local is_coloured = system.terminal_width(1) and os.getenv("TERM") ~= "dumb" and (os.getenv("NO_COLOR") or "") == ""
    return value:text { color = is_coloured or false }
  end
  local entry = type(value) == "function" and manual.find_value(value)
  if entry then return "function " .. manual.signature(entry) end
  local is_module = type(value) == "table" and rawequal(value, package.loaded.sojourn)
  for name, module in pairs(type(value) == "table" and package.loaded or {}) do
    is_module = is_module or rawequal(module, value) and tostring(name):find("^sojourn%.%l+$") ~= nil
  end
  if is_module then return require "sojourn.cli.prompt.help"(value) end
  if not is_plain(value) then return cut_short(tostring(value)) end
  local columns = columns_of(value)
  return cut_short(columns and as_table(value, columns, width) or nested(value, width, {}))
end

--- Several values share a line if they are short.
---@param values { n: integer }
---@return string
function display.results(values)
  local texts = {}
  for index = 1, values.n do
    texts[index] = display.text(values[index])
  end
  local line = table.concat(texts, "\t")
  return (#line <= 72 and not line:find("[\n{]")) and line or table.concat(texts, "\n")
end

return display
