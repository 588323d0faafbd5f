--- Drawing in SVG. All text and attributes are escaped here.
local class = require "sojourn.core.class"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"

--- The picture grows to hold whatever text is drawn on it, so no label is cut off.
---@class plot.Canvas
---@field package parts string[]
---@field package bounds plot.Box
---@field package box plot.Box
---@overload fun(box: plot.Box): plot.Canvas
local Canvas = class.define "plot.Canvas"

---@alias plot.Box { left: number, right: number, top: number, bottom: number }

--- Okabe and Ito's colors and then some of Tol's, which color-blind readers can tell apart.
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999" }
COLOURS = tables.join(COLOURS, { "#332288", "#882255", "#999933", "#f0e442" })
Canvas.COLOURS = COLOURS

local MARGIN, LINE_HEIGHT = 8, 18

---@param index integer
---@return string
function Canvas.color(index) return COLOURS[(index - 1) % #COLOURS + 1] end

---@param value number
---@return string
local function pixels(value) return (("%.1f"):format(value):gsub("%.0$", "")) end

--- The pixels that the widest of some labels takes in a wide font, such as DejaVu Sans.
---@param labels string[]
---@return number
function Canvas.width_of(labels)
  local widest = 0
  for _, label in ipairs(labels) do
    local width = 0
    for character in text.valid(label):gmatch(utf8.charpattern) do
      width = width
        + (
          (#character > 2 or character:find("[mwMW@%%]")) and 12
          or character:find("[%u=+<>&#~^]") and 9.5
          or character:find("[fijlrt.,:;' ()/-]") and 4.6
          or 7.7
        )
    end
    widest = math.max(widest, width)
  end
  return widest
end

---@param box plot.Box the area inside the axes
function Canvas:init(box)
  self.box, self.bounds, self.parts = box, tables.merge(box), {}
end

--- Of all that has been drawn.
---@return number
function Canvas:right_edge() return self.bounds.right end

--- Makes room for a rectangle.
function Canvas:hold(left, top, right, bottom)
  local bounds = self.bounds
  bounds.left, bounds.right = math.min(bounds.left, left), math.max(bounds.right, right)
  bounds.top, bounds.bottom = math.min(bounds.top, top), math.max(bounds.bottom, bottom)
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

local SHARE_BEFORE = { start = 0, middle = 0.5, ["end"] = 1 }

--- Centred on `y`.
---@param anchor "start"|"middle"|"end"
---@param more? table
function Canvas:text(x, y, contents, anchor, more)
  local width = Canvas.width_of { tostring(contents) } * (more and more.font_weight and 1.33 or 1)
  local left = x - width * SHARE_BEFORE[anchor]
  self:hold(left, y - 8, left + width, y + 8)
  self:add("text", tables.merge({ x = x, y = y + 4, text_anchor = anchor }, more), tostring(contents))
end

--- Reads upwards, centred on `x` and `y`.
---@param contents string
function Canvas:upright_text(x, y, contents)
  local reach = Canvas.width_of { contents } / 2
  self:hold(x - 8, y - reach, x + 8, y + reach)
  self:add("text", { x = -y, y = x + 4, text_anchor = "middle", transform = "rotate(-90)" }, contents)
end

--- Lines through each list of { x, y } points. A single point is a dot, if the lines have round caps.
---@param strokes number[][][]
---@param attributes table
function Canvas:path(strokes, attributes)
  local commands = {}
  for _, points in ipairs(strokes) do
    for index, point in ipairs(points) do
      commands[#commands + 1] = (index == 1 and "M" or "L") .. pixels(point[1]) .. " " .. pixels(point[2])
    end
    commands[#commands + 1] = #points == 1 and "h0" or nil
  end
  if #commands > 0 then self:add("path", tables.merge({ d = table.concat(commands), fill = "none" }, attributes)) end
end

--- Cuts what `draw` adds at the axes. A nested `svg` needs no id, so any number of pictures can share a page.
---@param draw function
function Canvas:clipped(draw)
  local box = self.box
  local sizes = tables.map({ box.left, box.top, box.right - box.left, box.bottom - box.top }, pixels)
  self.parts[#self.parts + 1] = ('<svg viewBox="%s" x="%s" y="%s" width="%s" height="%s">'):format(
    table.concat(sizes, " "),
    table.unpack(sizes)
  )
  draw()
  self.parts[#self.parts + 1] = "</svg>"
end

--- Call it after drawing the ticks, which it keeps clear of.
---@param x_label? string
---@param y_label? string
function Canvas:axis_labels(x_label, y_label)
  local box = self.box
  if y_label then self:upright_text(self.bounds.left - 14, (box.top + box.bottom) / 2, y_label) end
  if x_label then self:text((box.left + box.right) / 2, self.bounds.bottom + 13, x_label, "middle") end
end

--- Small words below all that has been drawn.
---@param words string
function Canvas:footnote(words)
  self:text(self.box.right, self.bounds.bottom + 11, words, "end", { fill = "#666", font_size = 11 })
end

--- A column of keys. One with a `fill` is a square, and any other a line.
---@param entries { name: string, style: table }[]
function Canvas:legend(x, entries)
  for index, entry in ipairs(entries) do
    local middle = self.box.top + LINE_HEIGHT * (index - 0.5)
    if entry.style.fill then
      self:add("rect", { x = x + 8, y = middle - 6, width = 12, height = 12, fill = entry.style.fill })
    else
      self:path({ { { x, middle }, { x + 20, middle } } }, entry.style)
    end
    self:text(x + 26, middle, entry.name, "start")
  end
end

---@param title? string goes above all else
---@return string
function Canvas:finish(title)
  local bounds, style = self.bounds, { font_size = 14, font_weight = "bold" }
  if title then self:text((self.box.left + self.box.right) / 2, bounds.top - 16, title, "middle", style) end
  local left, top = math.floor(bounds.left - MARGIN), math.floor(bounds.top - MARGIN)
  local width, height = math.ceil(bounds.right + MARGIN) - left, math.ceil(bounds.bottom + MARGIN) - top
  return table.concat {
    ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="%d %d %d %d" '):format(left, top, width, height),
    ('width="%d" height="%d" role="img" font-family="sans-serif" font-size="12" fill="#222">\n'):format(width, height),
    title and ("<title>%s</title>\n"):format(text.escape(title)) or "",
    ('<rect x="%d" y="%d" width="%d" height="%d" fill="white"/>\n'):format(left, top, width, height),
    table.concat(self.parts, "\n"),
    "\n</svg>\n",
  }
end

return Canvas
