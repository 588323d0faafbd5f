--- Writing rows.
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local native = require "sojourn.csv.native"
local tables = require "sojourn.core.tables"
local tabulating = require "sojourn.csv.tabulating"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.csv
local csv = {}

local ROWS_AT_ONCE = 4096

---@param value any
---@param column any
---@return string
local function cell_of(value, column)
  if tensor.is_tensor(value) and value:numel() == 1 then value = value:item() end
  if type(value) == "number" then return text.exact(value) end
  if value == nil or type(value) == "boolean" then return value == nil and "" or tostring(value) end
  if type(value) ~= "string" then
    fail("column %s must hold numbers, text or booleans, got %s", text.show(column), text.show(value))
  end
  -- A spreadsheet would run such text as a formula. The reader takes the apostrophe off again.
  if value:find("^'*[=+@\t\r-]") and not text.to_number(value) then value = "'" .. value end
  local needs_quotes = value:find('[,;"\r\n\t|]') or value:find("^ ") or value:find(" $") or value:find("^\u{FEFF}")
  return needs_quotes and native.quote(value) or value
end

---@param row table
---@param keys any[]
---@return string
local function line_of(row, keys)
  local line = table.concat(tables.map(keys, function(key) return cell_of(row[key], key) end), ",")
  return (line == "" and '""' or line) .. "\n"
end

---@param names any[]
---@return string
local function header_of(names)
  return line_of(names, tables.map(names, function(_, position) return position end))
end

--- Some first columns, and then the rows' other keys: those that are new in each row, in sorted order.
---@param first any[]
---@param rows table[]
---@return any[]
local function columns_of(first, rows)
  local columns, known = {}, {}
  local function add(keys)
    for _, key in ipairs(keys) do
      if not known[key] then table.insert(columns, key) end
      known[key] = true
    end
  end
  add(first)
  for _, row in ipairs(rows) do
    local late = {}
    for key in pairs(row) do
      late[key] = not known[key] or nil
    end
    add(tables.sorted_keys(late))
  end
  return columns
end

---@class csv.write.options
---@field columns? string[] The first columns, in order. Any others follow by name. Lists and tensors take these as
--- their header.

--- It takes a stretch of rows at a time, so that no string is kept for each cell.
---@param columns csv.Columns
---@param first string[] the names that come first
---@return string
local function encode_columns(columns, first)
  for _, name in ipairs(first) do
    if not columns.values[name] then
      fail("csv.write: there is no column %s; %s", text.show(name), text.suggest(name, columns.names))
    end
  end
  local names = tables.join(first, tables.filter(columns.names, function(name) return not tables.find(first, name) end))
  local parts = { header_of(names) }
  for start = 1, columns.length, ROWS_AT_ONCE do
    local count, lines, cells = math.min(ROWS_AT_ONCE, columns.length - start + 1), {}, {}
    local lists = tables.map(names, function(name)
      local values = columns.values[name] ---@type any
      if tensor.is_tensor(values) then return values:narrow(1, start, count):totable() end
      return table.move(values, start, start + count - 1, 1, {})
    end)
    for row = 1, count do
      for position, name in ipairs(names) do
        cells[position] = cell_of(lists[position][row], name)
      end
      lines[row] = (cells[2] or cells[1] ~= "") and table.concat(cells, ",") or '""'
    end
    parts[#parts + 1] = table.concat(lines, "\n") .. "\n"
  end
  return table.concat(parts)
end

--- The text that `csv.write` would write.
---@param rows table|any[]|Tensor
---@param options? csv.write.options
---@return string
function csv.encode(rows, options)
  local names = resolve("csv.write", options).columns or {}
  if type(rows) == "table" and next(rows) and rows[1] == nil then
    return encode_columns(tabulating.columns(rows), names)
  end
  if tensor.is_tensor(rows) then
    local matrix = rows --[[@as Tensor]]
    if matrix:dim() > 2 then fail("csv.write: expected a vector or a matrix, got shape %s", text.show(matrix.shape)) end
    rows = (matrix:dim() == 0 and matrix:flatten() or matrix):totable()
  end
  rows = tables.map(
    types.check(rows, "any[]", "csv.write: the rows"),
    function(row) return type(row) == "table" and row or { row } end
  )
  local by_position = rows[1] and rows[1][1] ~= nil
  local keys = columns_of(tables.map(names, function(name, position) return by_position and position or name end), rows)
  local header = tables.map(
    keys,
    function(key, position) return names[position] or math.type(key) and "column_" .. key or key end
  )
  return header_of(header) .. table.concat(tables.map(rows, function(row) return line_of(row, keys) end))
end

--- Writes a table under a header. It may be a list of rows, which are lists or tables by column name; a table of
--- columns, which are lists or tensors; a vector or a matrix; or a rollout, with a line for each step of each row.
--- Numbers keep every digit. Text that a spreadsheet would take for a formula gets an apostrophe before it.
---
---     sojourn.csv.write("rows.csv", { { step = 1, reward = 0.5 }, { step = 2, reward = 0.7 } })
---     sojourn.csv.write("columns.csv", { step = sojourn.tensor.range(1, 2), reward = { 0.5, 0.7 } })
---     local env = sojourn.envs.make("cartpole", { copies = 2 })
---     sojourn.csv.write("steps.csv", sojourn.rl.Collector(env, env:baseline "random"):collect(10))
---@param path Path
---@param rows table|any[]|Tensor
---@param options? csv.write.options
function csv.write(path, rows, options) files.write(path, csv.encode(rows, options)) end

--- `csv.Log(path, columns, rows)` starts a file that grows by a row at a time and is whole after each. `columns` come
--- first, and `rows` are there from the start.
---@class csv.Log
---@field path string Where it is.
---@field columns string[] The columns so far.
---@overload fun(path: Path, columns?: string[], rows?: table[]): csv.Log
local Log = class.define "csv.Log"
csv.Log, Log.__constant = Log, true

---@package
function Log:init(path, columns, rows)
  columns = types.check(columns or {}, "string[]", "csv.Log: the columns")
  rows = types.check(rows or {}, "table[]", "csv.Log: the rows")
  self.path, self.columns = path, columns_of(columns, rows)
  files.write(path, #self.columns > 0 and csv.encode(rows, { columns = self.columns }) or "")
end

--- Adds a row. A column that is new is added to the header, and left empty in the rows before.
---@param row table<string, any>
function Log:write(row)
  local columns = columns_of(self.columns, { types.check(row, "table", "Log:write: the row") })
  local line = line_of(row, columns)
  if #columns == #self.columns then return files.append(self.path, line) end

  local earlier, padding = files.read(self.path):sub(#header_of(self.columns) + 1), (","):rep(#columns - #self.columns)
  local function padded(unquoted, quoted) return unquoted:gsub("\n", padding .. "\n") .. quoted end
  files.write(self.path, header_of(columns) .. earlier:gsub('([^"]*)("?[^"]*"?)', padded) .. line)
  self.columns = columns
end

return csv
