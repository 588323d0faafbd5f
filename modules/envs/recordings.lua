--- Reading a set of recorded inputs: a folder with a file for each, a table with a column that tells them apart, or
--- a list.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local landmarks = require "sojourn.store.landmarks"
local layout = require "sojourn.csv.layout"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local recordings = {}

--- The class of what is never copied or saved.
local Constant = { __constant = true }

--- One input with what is known of it.
---@class envs.Recording
---@field name string
---@field data any What the env gets.
---@field identity string The same for two with the same contents, in any process.

--- Whether a file starts with a row of numbers, one for each of the wanted columns.
---@param path string
---@param layout_given csv.Shape
---@param wanted? csv.Column[]
---@return boolean
local function is_headless(path, layout_given, wanted)
  if not wanted or layout_given.header ~= nil or layout_given.column_map then return false end
  local opened <close> = sheet.open(path, tables.merge(layout_given, { header = false, columns = wanted }))
  local first = opened.records:peek()[1] or {}
  return layout.filled_width(first) == #wanted and layout.count_numbers(first) == #wanted
end

--- The rows of a file, with their lines.
---@param path string
---@param declared envs.Recorded.options
---@param layout_given csv.Shape
---@param label? string for a file of a folder, how remarks name it
---@return table[] rows
---@return integer[] lines
---@return string[] names of the columns
local function rows_of(path, declared, layout_given, label)
  local given = tables.merge(layout_given, { columns = declared.columns })
  if is_headless(path, layout_given, declared.columns) then
    given.header = false
  elseif declared.columns and not label and given.header ~= false then
    given.columns = tables.join(declared.columns, { { name = declared.by, type = "string", optional = true } })
  end
  local opened <close> = sheet.open(path, given)
  opened:remark(label)
  local rows, lines = opened:read()
  if not rows[1] then fail("%s has no rows", path) end
  return rows, lines, tables.pluck(opened.columns, "name")
end

--- Some rows as a list for each column, which the env has checked.
---@param path string
---@param declared envs.Recorded.options
---@param names string[]
---@param part { rows: table[], lines: integer[], name: string? } with a name if it is one of several in the file
---@return table<string, any[]>
local function columns_of(path, declared, names, part)
  local data = {}
  for _, name in ipairs(names) do
    data[name] = {}
    for index, row in ipairs(part.rows) do
      data[name][index] = row[name]
    end
  end
  local problem, row = (declared.check or function() end)(data)
  local which = part.name and (" (%s %s)"):format(declared.by, text.show(part.name)) or ""
  if problem then fail("%s, line %d%s: %s", path, part.lines[row or 1] or part.lines[1], which, problem) end
  return data
end

---@param path string
---@param declared envs.Recorded.options
---@param layout_given csv.Shape
---@return envs.Recording[]
local function read_folder(path, declared, layout_given)
  local all = {}
  for _, name in ipairs(files.list(path)) do
    local inner = path .. "/" .. name
    if files.kind(inner) == "file" and not name:find("^%.") then
      local data = declared.read and declared.read(inner)
      if not declared.read then
        local rows, lines, names = rows_of(inner, declared, layout_given, "files in " .. path)
        data = columns_of(inner, declared, names, { rows = rows, lines = lines })
      end
      all[#all + 1] = { name = name, data = data or fail("%s gave no input", inner), identity = files.digest(inner) }
    elseif not name:find("^%.") then
      remarks.add("Passed over %s, which is no file.", inner)
    end
  end
  if not all[1] then fail("%s holds no files", path) end
  return all
end

--- The inputs of a table, in the order of their first rows. Without the column that tells them apart it is one.
---@param path string
---@param declared envs.Recorded.options
---@param layout_given csv.Shape
---@return envs.Recording[]
local function read_table(path, declared, layout_given)
  local own_name, digest = select(2, files.split(path)), files.digest(path)
  if declared.read then return { { name = own_name, data = declared.read(path), identity = digest } } end
  local rows, lines, names = rows_of(path, declared, layout_given)
  local parts, by_name, is_divided = {}, {}, tables.find(names, declared.by)
  for index, row in ipairs(rows) do
    if is_divided and row[declared.by] == nil then fail("%s, line %d: %s is empty", path, lines[index], declared.by) end
    local name = is_divided and tostring(row[declared.by]) or own_name
    if not by_name[name] then
      by_name[name] = { name = is_divided and name or nil, rows = {}, lines = {} }
      parts[#parts + 1] = by_name[name]
    end
    table.insert(by_name[name].rows, row)
    table.insert(by_name[name].lines, lines[index])
  end
  names = tables.filter(names, function(name) return name ~= declared.by end)
  return tables.map(parts, function(part)
    local identity = is_divided and digest .. " " .. part.name or digest
    return { name = part.name or own_name, data = columns_of(path, declared, names, part), identity = identity }
  end)
end

--- Lets a state refer to each input without holding it.
---@param all envs.Recording[]
---@param env_name string
---@return envs.Recording[]
local function made_constant(all, env_name)
  for _, recording in ipairs(all) do
    if type(recording.data) == "table" and not getmetatable(recording.data) then
      landmarks.name(setmetatable(recording.data, Constant), ("%s %s"):format(env_name, recording.identity))
    end
  end
  return all
end

---@param path string
---@param settings { declared: envs.Recorded.options, layout: csv.Shape, env_name: string }
---@return envs.Recording[]
local function read(path, settings)
  local reader = files.kind(path) == "folder" and read_folder or read_table
  return made_constant(reader(path, settings.declared, settings.layout), settings.env_name)
end

--- The recordings that have been made of each list.
local of_lists = setmetatable({}, { __mode = "k" })

---@param list table[]
---@param declaration table
---@return envs.Recording[]
local function from_list(list, declaration)
  if not list[1] then fail("%s: the list of inputs is empty", declaration.name) end
  local all = tables.map(list, function(data, index)
    local problem, row = (declaration.recorded.check or function(_) end)(data)
    if problem then fail("%s: input %d, row %s: %s", declaration.name, index, text.show(row or 1), problem) end
    return { name = tostring(index), data = tables.merge(data), identity = ("%d of %d"):format(index, #list) }
  end)
  return made_constant(all, declaration.name)
end

--- The inputs that an option names. They are read once, so no caller may alter them.
---@param source string|table[]
---@param declaration table the env's
---@param options table the env's
---@return envs.Recording[]
function recordings.of(source, declaration, options)
  if type(source) == "table" then
    of_lists[source] = of_lists[source] or from_list(source, declaration)
    return of_lists[source]
  end
  if not files.kind(source) then fail("%s: there is no file or folder %s", declaration.name, source) end
  return cached(
    read,
    source,
    { declared = declaration.recorded, layout = shape.of(options), env_name = declaration.name }
  )
end

--- A list of inputs as one that checkpoints leave out. Any other value stays as it is.
---@param source any
---@return any
function recordings.kept_out(source)
  if type(source) ~= "table" or getmetatable(source) then return source end
  return setmetatable(tables.join(source), Constant)
end

return recordings
