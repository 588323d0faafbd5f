--- The rows of a network's file or list, each with a way to say where it came from.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local names = require "sojourn.csv.names"
local remarks = require "sojourn.core.remarks"
local scripts = require "sojourn.core.scripts"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local network_rows = {}

--- What a kind of network reads, beside the `to_` columns.
---@class queueing.Form
---@field columns csv.Column[]
---@field most_rows integer
---@field too_many string The refusal of more.
---@field empty_route? number What an empty cell of a `to_` column stands for.
---@field foreign? string[] Columns that are refused, as only `service` has them.
---@field passed_over? string A remark for when other columns are.

--- Says where a row, or one of its cells, came from.
---@alias queueing.Place fun(row: integer, column?: string): string

local FOREIGN =
  "%s: queueing has no %s; `sojourn run service` takes this network, with pools, general times and patience"

--- Runs a user's Lua file. Options come from run folders too, and code that is stored in one is never run.
---@param path string
---@return any
function network_rows.load_script(path)
  scripts.refuse_stored(path)
  return (scripts.load(path))
end

--- How a class is spelled in the name of a `to_` column.
---@param name string
---@return string
function network_rows.route_to(name) return names.plain("to_" .. name) end

--- Other columns are passed over, so a misspelled one that is optional would take its default.
---@param opened csv.Sheet
---@param rows table[]
---@param form queueing.Form
local function check_other_columns(opened, rows, form)
  local found = tables.join(tables.pluck(opened.columns, "name"), tables.sorted_keys(opened.shape.column_map or {}))
  local absent = tables.filter(
    tables.pluck(form.columns, "name"),
    function(name) return not tables.find(found, name) end
  )
  local routes = {}
  for _, row in ipairs(rows) do
    local route = network_rows.route_to(row.class)
    routes[route:gsub("_", "")] = route
    if not tables.find(found, route) then routes[route:sub(3):gsub("_", "")] = route end
  end
  for _, position in ipairs(opened:unread()) do
    local name = names.plain(opened.header[position])
    local route = routes[name:gsub("[%p]", "")]
    local meant = route and ("did you mean %s?"):format(route)
    for _, column in ipairs(absent) do
      meant = meant or text.suggest(name, { column }):match("^did you mean.*") and text.suggest(name, absent)
    end
    if meant then
      local advice = "Say which column that is, or none, with column_map"
      fail("%s, column %d: unknown column %s; %s %s", opened.records.path, position, name, meant, advice)
    end
  end
  opened:remark()
  if opened:unread()[1] and form.passed_over then remarks.add("%s", form.passed_over) end
end

--- Fails if a file has a column that only `service` reads. That comes before any other fault, which it may explain.
---@param path string
---@param settings csv.Shape
---@param wanted csv.Column[]
---@param foreign string[]
local function refuse_foreign(path, settings, wanted, foreign)
  local _ <close> = remarks.listen()
  local lenient = tables.map(
    wanted,
    function(column) return tables.merge(column, { optional = column.type ~= "string" }) end
  )
  local opened <close> = sheet.open_input(path, settings, lenient)
  for _, column in ipairs(opened.columns) do
    if tables.find(foreign, column.name) then
      fail(FOREIGN, ("%s, column %d"):format(path, column.position), column.name)
    end
  end
end

---@param path string
---@param settings { shape: csv.Shape, form: queueing.Form }
---@return { rows: table[], place: queueing.Place }
local function rows_of_csv(path, settings)
  local form = settings.form
  local routing = { pattern = "^to_", type = "Fraction", optional = true, default = form.empty_route }
  local foreign = tables.map(form.foreign or {}, function(name) return { name = name, optional = true } end)
  local wanted = tables.join(form.columns, foreign, { routing })
  if form.foreign then refuse_foreign(path, settings.shape, wanted, form.foreign) end
  local opened <close> = sheet.open_input(path, settings.shape, wanted)
  local rows, lines = {}, {}
  for row, line in opened.rows do
    if #rows == form.most_rows then opened.records:refuse("%s", form.too_many) end
    rows[#rows + 1], lines[#lines + 1] = row, line
  end
  check_other_columns(opened, rows, form)
  return { rows = rows, place = function(row, column) return opened:place(lines[row], column) end }
end

---@param list any
---@param name string
---@param form queueing.Form
---@return table[] rows
---@return queueing.Place
local function rows_of_list(list, name, form)
  local function place(row, column) return ("%s, row %d%s"):format(name, row, column and ", " .. column or "") end
  local function checked(given, index)
    local row, known = {}, tables.pluck(form.columns, "name")
    for _, key in ipairs(tables.sorted_keys(given)) do
      if tostring(key):find("^to_") then
        row[key] = types.check(given[key], "Fraction", place(index, key))
      elseif tables.find(form.foreign or {}, key) then
        fail(FOREIGN, place(index), key)
      elseif not tables.find(known, key) then
        fail("%s: unknown field %s; %s", place(index), text.show(key), text.suggest(key, known))
      end
    end
    for _, column in ipairs(form.columns) do
      local value, is_name = given[column.name], column.type == "string"
      if value ~= nil or not column.optional then
        value = types.check(value, is_name and "string|integer" or assert(column.type), place(index, column.name))
        row[column.name] = is_name and names.normal(tostring(value)) or value
      end
    end
    return row
  end
  return tables.map(types.check(list, "table[]", name), checked), place
end

--- Whether a network is given as a CSV file, and not as a Lua file or a list.
---@param source? string|table[]
---@return boolean
function network_rows.is_sheet(source) return type(source) == "string" and not scripts.is_path(source) end

---@param source string|table[]
---@param options table with those of a shape
---@param form queueing.Form
---@return table[] rows which no caller may change
---@return queueing.Place
---@return string name
function network_rows.read(source, options, form)
  local name = type(source) == "string" and source or "the network"
  if network_rows.is_sheet(source) then
    local file = cached(rows_of_csv, name, { shape = shape.of(options), form = form })
    return file.rows, file.place, name
  end
  local rows, place = rows_of_list(type(source) == "string" and network_rows.load_script(source) or source, name, form)
  return rows, place, name
end

return network_rows
