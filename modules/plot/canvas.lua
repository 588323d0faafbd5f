--- Drawing in SVG. All text and attributes are escaped here.
local class = require "sojourn.core.class"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

---@class plot.Canvas
---@field package parts string[]
---@field width number
---@field height number
---@field title? string
---@overload fun(width: number, height: number, title?: string): plot.Canvas
local Canvas = class.define "plot.Canvas"

--- Okabe and Ito's colours, which colour-blind readers can tell apart.
Canvas.COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999" }
Canvas.CHARACTER_WIDTH = 7 -- pixels, a little above the mean

---@param value number
---@return string
local function pixels(value) return (("%.1f"):format(value):gsub("%.0$", "")) end

function Canvas:init(width, height, title)
  self.width, self.height, self.title, self.parts = width, height, title, {}
  self:add("rect", { width = width, height = height, fill = "white" })
  if title then self:text(width / 2, 20, title, "middle", { font_size = 14, font_weight = "bold" }) end
end

--- An underscore in an attribute's name stands for a hyphen.
---@param tag string
---@param attributes table<string, string|number>
---@param contents? string
function Canvas:add(tag, attributes, contents)
  local words = tables.map(tables.sorted_keys(attributes), function(name)
    local value = attributes[name]
    return ('%s="%s"'):format(name:gsub("_", "-"), type(value) == "number" and pixels(value) or text.escape(value))
  end)
  local ending = contents and (">%s</%s>"):format(text.escape(contents), tag) or "/>"
  self.parts[#self.parts + 1] = ("<%s %s%s"):format(tag, table.concat(words, " "), ending)
end

--- Centred on `y`.
---@param anchor "start"|"middle"|"end"
---@param more? table
function Canvas:text(x, y, contents, anchor, more)
  self:add("text", tables.merge({ x = x, y = y + 4, text_anchor = anchor }, more), tostring(contents))
end

--- Lines through each list of { x, y } points.
---@param strokes number[][][]
---@param attributes table
function Canvas:path(strokes, attributes)
  local commands = {}
  for _, points in ipairs(strokes) do
    for index, point in ipairs(points) do
      commands[#commands + 1] = (index == 1 and "M" or "L") .. pixels(point[1]) .. " " .. pixels(point[2])
    end
  end
  if #commands > 0 then self:add("path", tables.merge({ d = table.concat(commands), fill = "none" }, attributes)) end
end

--- The pixels that the widest of some labels takes.
---@param labels string[]
---@return number
function Canvas.width_of(labels)
  local widest = 0
  for _, label in ipairs(labels) do
    widest = math.max(widest, text.width(label))
  end
  return widest * Canvas.CHARACTER_WIDTH
end

---@param box { left: number, right: number, top: number, bottom: number }
---@param x_label? string
---@param y_label? string
function Canvas:axis_labels(box, x_label, y_label)
  if x_label then self:text((box.left + box.right) / 2, box.bottom + 36, x_label, "middle") end
  if y_label then self:text(-(box.top + box.bottom) / 2, 14, y_label, "middle", { transform = "rotate(-90)" }) end
end

--- A column of keys. One with a `fill` is a square, and any other a line.
---@param entries { name: string, style: table }[]
function Canvas:legend(x, y, entries)
  for index, entry in ipairs(entries) do
    local middle = y + 18 * index - 10
    if entry.style.fill then
      self:add("rect", { x = x + 8, y = middle - 6, width = 12, height = 12, fill = entry.style.fill })
    else
      self:path({ { { x, middle }, { x + 20, middle } } }, entry.style)
    end
    self:text(x + 26, middle, entry.name, "start")
  end
end

---@return string
function Canvas:finish()
  local width, height = pixels(self.width), pixels(self.height)
  return table.concat {
    ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %s %s" '):format(width, height),
    ('width="%s" height="%s" role="img" font-family="sans-serif" font-size="12" fill="#222">\n'):format(width, height),
    self.title and ("<title>%s</title>\n"):format(text.escape(self.title)) or "",
    table.concat(self.parts, "\n"),
    "\n</svg>\n",
  }
end

return Canvas
