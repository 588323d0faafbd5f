--- The parts of a `report.html`: one page that needs no network. All text is escaped here.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

local page = {}

local STYLE = [[
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 940px; margin: 2em auto; padding: 0 1em }
h1, p, li { overflow-wrap: anywhere }
.verdict { font-size: 1.1em; border-left: 4px solid #0072b2; padding-left: 1em; margin-bottom: 1.5em }
.verdict p { margin: .4em 0 }
.verdict p:first-child { font-weight: 600 }
h2 { font-size: 1.25em; margin: 1.8em 0 .6em; padding-bottom: .2em; border-bottom: 1px solid #ccc }
.caption, ul { color: #555; font-size: 14px }
pre { background: #f6f6f6; padding: 1em; white-space: pre-wrap; font-size: 14px }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #e4e4e4; white-space: nowrap }
th { white-space: normal; vertical-align: bottom; color: #555; border-color: #222 }
tr.marked { font-weight: bold }
figure { margin: 1.5em 0 }
figure > svg { max-width: 100%; height: auto }
summary { cursor: pointer; font-weight: bold; margin: 1em 0 }
footer { color: #666; margin-top: 2em }]]

---@param tag string
---@param contents any
---@return string
local function element(tag, contents) return ("<%s>%s</%s>"):format(tag, text.escape(contents), tag) end

---@param title string
---@return string
function page.heading(title) return element("h2", title) end

---@param lines string[]
---@return string
function page.paragraphs(lines)
  return table.concat(tables.map(lines, function(line) return element("p", line) end), "\n")
end

--- A line that says how to read a table or a picture.
---@param line string
---@return string
function page.caption(line) return '<p class="caption">' .. text.escape(line) .. "</p>" end

---@param lines string[]
---@return string
function page.list(lines)
  local items = tables.map(lines, function(line) return element("li", line) end)
  return lines[1] and "<ul>\n" .. table.concat(items, "\n") .. "\n</ul>" or ""
end

--- Text whose lines and spaces are kept.
---@param contents string
---@return string
function page.verbatim(contents) return element("pre", contents) end

---@param rows string[][] the first is the header
---@param is_marked? fun(row: string[], index: integer): any
---@return string
function page.table(rows, is_marked)
  local lines = tables.map(rows, function(row, index)
    local cells = tables.map(row, function(cell) return element(index == 1 and "th" or "td", cell) end)
    local mark = index > 1 and is_marked and is_marked(row, index - 1) and ' class="marked"' or ""
    return ("<tr%s>%s</tr>\n"):format(mark, table.concat(cells))
  end)
  return '<div class="scroll"><table>\n' .. table.concat(lines) .. "</table></div>"
end

--- A part that the reader unfolds.
---@param title string
---@param html string
---@return string
function page.folded(title, html) return "<details>" .. element("summary", title) .. html .. "</details>" end

--- An option's value as the command line takes it.
---@param value any
---@return string
function page.spelled(value)
  if type(value) == "number" then return text.exact(value) end
  if type(value) ~= "table" then return value == nil and "" or tostring(value) end
  if value.declaration then return value.declaration.name end -- an env that was given as its definition
  if tables.is_list(value) then return "[" .. table.concat(tables.map(value, page.spelled), ",") .. "]" end
  local function entry(key) return ("%s=%s"):format(key, page.spelled(value[key])) end
  return "{" .. table.concat(tables.map(tables.sorted_keys(value), entry), ",") .. "}"
end

---@param options table
---@return string
function page.options(options)
  local rows = tables.map(tables.sorted_keys(options), function(name) return { name, page.spelled(options[name]) } end)
  return page.table(tables.join({ { "option", "value" } }, rows))
end

local SAFE_TAGS = { svg = true, title = true, rect = true, path = true, text = true }

--- Whether a picture holds only what `sojourn.plot` draws. A folder may come from anyone, and SVG can hold scripts.
---@param picture string
---@return boolean
local function is_plain(picture)
  local rest = picture:gsub("</?(%a+)([^<>]*)>", function(tag, attributes)
    local names = attributes:lower():gsub('="[^"\\&(]*"', "="):gsub(' transform="rotate%(%-90%)"', "")
    local active = names:find(" on") or names:find(" style=")
    return SAFE_TAGS[tag] and not active and names:gsub(" [%w-]+=", ""):find("^/?$") and "" or nil
  end)
  return not rest:find("<", 1, true)
end

---@param picture string
---@return string
function page.figure(picture) return is_plain(picture) and "<figure>" .. picture .. "</figure>" or "" end

--- How an axis names a metric.
---@param metric run.Metric.options
---@return string
function page.axis_label(metric)
  return ("%s (%s%s is better)"):format(metric.name, metric.unit and metric.unit .. ", " or "", metric.direction)
end

---@param path string
---@param title string
---@param verdict string[]
---@param parts string[] made by the functions above
function page.write(path, title, verdict, parts)
  local start = {
    '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    element("title", title),
    "<style>\n" .. STYLE .. "\n</style>",
    element("h1", title),
    '<div class="verdict">' .. page.paragraphs(verdict) .. "</div>",
  }
  local ending = { element("footer", "Sojourn " .. sojourn.version), "</html>\n" }
  files.write(path, table.concat(tables.join(start, parts, ending), "\n"))
end

return page
