--- Trees of questions. They grow to the right, so that long labels have room.
local Canvas = require "sojourn.plot.canvas"
local Chart = require "sojourn.plot.chart"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local sketch = require "sojourn.plot.sketch"
local tables = require "sojourn.core.tables"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local LINE, PADDING, GAP, INDENT, MOST_NODES = 16, 6, 8, 64, 1000

---@class plot.Node.options
---@field label string The words in the node, which may have several lines.
---@field yes? table The node that follows if the answer is yes.
---@field no? table The node that follows if it is no.

---@class plot.tree.options
---@field root table The first node, with the fields of `plot.Node.options`.
---@field title? string The words above the chart.

---@nodoc
---@class plot.Tree: plot.Chart
---@field nodes { node: integer, parent: integer?, answer: string?, label: string, depth: integer, asks: boolean }[]
local Tree = class.define("plot.Tree", Chart)
Tree.columns = { "node", "parent", "answer", "label" }

---@package
function Tree:init(given)
  self.options, self.nodes = resolve("plot.tree", given), {}
  local function add(entry, parent, answer, depth)
    local node, number = resolve("plot.Node", entry, "plot.tree: a node"), #self.nodes + 1
    if number > MOST_NODES then fail("plot.tree: there are more than %d nodes", MOST_NODES) end
    self.nodes[number] =
      { node = number, parent = parent, answer = answer, label = node.label, depth = depth, asks = node.yes ~= nil }
    for _, branch in ipairs { "yes", "no" } do
      if node[branch] then add(node[branch], number, branch, depth + 1) end
    end
  end
  add(self.options.root, nil, nil, 0)
end

---@package
function Tree:rows()
  return tables.map(
    self.nodes,
    function(node) return { node = node.node, parent = node.parent, answer = node.answer, label = node.label } end
  )
end

---@package
function Tree:svg()
  local canvas, bottoms, top = Canvas { left = 0, right = 200, top = 0, bottom = 0 }, {}, 0
  for number, node in ipairs(self.nodes) do
    local lines, left = {}, node.depth * INDENT
    for line in node.label:gmatch("[^\n]+") do
      lines[#lines + 1] = line
    end
    local width, height = Canvas.width_of(lines) + 2 * PADDING, LINE * #lines + PADDING
    local fill, stroke = table.unpack(node.asks and { "#f4f4f4", "#555" } or { "#dcecf7", Canvas.color(1) })
    canvas:add("rect", { x = left, y = top, width = width, height = height, rx = 4, fill = fill, stroke = stroke })
    canvas:hold(left, top, left + width, top + height)
    for index, line in ipairs(lines) do
      canvas:text(left + PADDING, top + PADDING / 2 + LINE * (index - 0.5), line, "start")
    end
    if node.parent then
      local stem, middle = left - INDENT + 16, top + (LINE + PADDING) / 2
      canvas:path({ { { stem, bottoms[node.parent] }, { stem, middle }, { left, middle } } }, { stroke = "#555" })
      canvas:text(stem + 8, middle - 8, node.answer, "start")
    end
    bottoms[number], top = top + height, top + height + GAP
  end
  return canvas:finish(self.options.title)
end

---@package
function Tree:sketch()
  local lines = tables.map(
    self.nodes,
    function(node)
      return ("  "):rep(node.depth) .. (node.answer and node.answer .. ": " or "") .. sketch.plain(node.label)
    end
  )
  return tables.join(sketch.captions(self.options.title), lines)
end

--- A tree of questions and answers.
---
---     print(sojourn.plot.tree { root = { label = "busy?", yes = { label = "wait" }, no = { label = "start" } } })
---@param options plot.tree.options
---@return plot.Chart
function plot.tree(options) return Tree(options) end

return plot
