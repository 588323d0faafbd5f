--- Prints docs/api.md, from the annotations that the checks, `help` and the editor read too.
local manual = require "sojourn.cli.manual"
local tables = require "sojourn.core.tables"

---@param words string
---@return string
local function cell(words) return (words:gsub("|", "\\|")) end

--- A table of fields or options.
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

---@type table<string, fun(entry: manual.Entry)>
local PRINTERS = {}

function PRINTERS.module(entry)
  print(("## sojourn.%s\n"):format(entry.name))
  if entry.help ~= "" then print(entry.help .. "\n") end
end

function PRINTERS.class(entry)
  print(("### %s\n"):format(entry.name))
  if entry.parent ~= "" then print(("Extends `%s`.\n"):format(entry.parent)) end
  if entry.overload then print(("**`%s`**\n"):format((manual.call_of(entry)))) end
  if entry.help ~= "" then print(entry.help .. "\n") end
  print_items(entry.name:find("%.options$") and "option" or "field", entry.fields)
end

PRINTERS["function"] = function(entry)
  local call, results = manual.call_of(entry)
  print(("**`%s`**%s"):format(call, results ~= "" and " → `" .. results .. "`" or ""))
  local notes = {}
  for _, item in ipairs(entry.parameters) do
    notes[#notes + 1] = item.help ~= "" and ("- `%s`: %s"):format(item.name, item.help) or nil
  end
  for _, item in ipairs(entry.results) do
    notes[#notes + 1] = item.help:find(" ") and "- returns " .. item.help or nil
  end
  local words, example = manual.split_example(entry.help)
  if words ~= "" then print(words) end
  if notes[1] then print(table.concat(notes, "\n")) end
  print(example ~= "" and ("\n```lua\n%s\n```\n"):format(example) or "")
end

print [[
# API reference

`make docs` writes this page from the annotations in the sources. A `?` marks what may be left out. `Count` is an
integer from 1 and `Natural` one from 0; `Fraction` is from 0 to 1; `Seed` is a `Stream` or an integer.
]]
for _, entry in ipairs(tables.filter(manual.entries(), function(entry) return entry.kind == "module" end)) do
  print(("- [`%s`](#sojourn%s): %s"):format(entry.name, entry.name:gsub("%.", ""), entry.summary))
end
print()
for _, entry in ipairs(manual.entries()) do
  PRINTERS[entry.kind](entry)
end
