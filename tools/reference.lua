--- Prints docs/api.md, from the annotations that the checks and the editor read too.
local annotations = require "sojourn.core.annotations"
local sources = require "sojourn.core.sources"
local tables = require "sojourn.core.tables"

---@param words string
---@return string
local function cell(words) return (words:gsub("|", "\\|")) end

--- A table of fields or parameters.
---@param heading string
---@param items annotations.Item[]
local function print_items(heading, items)
  if #items == 0 then return end
  print(("| %s | type | |\n|---|---|---|"):format(heading))
  for _, item in ipairs(items) do
    print(("| `%s`%s | `%s` | %s |"):format(item.name, item.optional and "?" or "", cell(item.type), cell(item.help)))
  end
  print()
end

---@param block annotations.Block
---@param name string
local function print_function(block, name)
  local parameters = tables.map(
    block.parameters,
    function(item) return ("%s%s: %s"):format(item.name, item.optional and "?" or "", item.type) end
  )
  local results = table.concat(tables.pluck(block.results, "type"), ", ")
  print(
    ("**`%s(%s)`**%s"):format(name, table.concat(parameters, ", "), results ~= "" and " → `" .. results .. "`" or "")
  )
  if block.help ~= "" then print(block.help) end
  for _, item in ipairs(block.parameters) do
    if item.help ~= "" then print(("- `%s`: %s"):format(item.name, item.help)) end
  end
  for _, item in ipairs(block.results) do
    if item.help:find(" ") then print("- returns " .. item.help) end
  end
  print()
end

---@param block annotations.Block
local function print_class(block)
  print(("### %s\n"):format(block.class))
  if block.parent ~= "" then print(("Extends `%s`.\n"):format(block.parent)) end
  if block.help ~= "" then print(block.help .. "\n") end
  print_items(block.class:find("%.options$") and "option" or "field", block.fields)
end

--- The classes and functions of a file that adds to the module, or that marks a class as `@public`.
---@param source string
---@param module string
local function print_file(source, module)
  local blocks, owners = annotations.parse(source), {}
  if not source:find("@class " .. module .. "\n", 1, true) and not source:find("\n%-%-%-@public\n") then return end
  for _, block in ipairs(blocks) do
    local variable = block.class and block.code:match("^local ([%w_]+) =")
    if variable then owners[variable] = block.class == module and variable or block.class end
  end
  for _, block in ipairs(blocks) do
    local owner, method = block.code:match("^function ([%w_]+)([.:][%w_]+)%(")
    if block.class and block.class ~= module and not block.hidden then
      print_class(block)
    elseif owners[owner or false] and not block.hidden and not method:find("^.__") and method ~= ":init" then
      print_function(block, owners[owner] .. method)
    end
  end
end

print("# API reference\n")
print(
  "`make docs` writes this page from the annotations in the sources. A `?` marks what may be left out. `Count` is an"
)
print("integer from 1 and `Natural` one from 0; `Fraction` is from 0 to 1; `Seed` is a `Stream` or an integer.\n")
local modules = annotations.class("sojourn", "sojourn").fields
for _, field in ipairs(modules) do
  print(("- [`%s`](#sojourn%s): %s"):format(field.name, field.name, field.help))
end
print()

for _, field in ipairs(modules) do
  local module = "sojourn." .. field.name
  local parts = tables.filter(
    tables.sorted_keys(sources),
    function(name) return name == module or name:find("^" .. module .. "%.[%w_]+$") end
  )
  local listed = sources[module]:match("tables%.gather%b()") or ""
  local function rank(name)
    return name == module and 1e6 or listed:find('"' .. name:match("[^.]*$") .. '"', 12, true) or 1e5
  end
  table.sort(parts, function(a, b) return rank(a) < rank(b) or rank(a) == rank(b) and a < b end)

  print(("## %s\n"):format(module))
  for _, name in ipairs(parts) do
    for _, block in ipairs(annotations.parse(sources[name])) do
      if block.class == module and block.help ~= "" then print(block.help .. "\n") end
    end
  end
  for _, name in ipairs(parts) do
    print_file(sources[name], module)
  end
end
