local scale = require "sojourn.plot.scale"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local plot = sojourn.plot

local NAN = 0 / 0

local function labels_of(...) return tables.pluck(scale.new(...).ticks, "label") end

--- The strokes of each path in a colour, as lists of { x, y }.
local function strokes_in(picture, attribute)
  local strokes = {}
  for commands, rest in picture:gmatch('<path d="([^"]*)"([^>]*)') do
    for command, x, y in (rest:find(attribute, 1, true) and commands or ""):gmatch("([ML])([-%d.]+) ([-%d.]+)") do
      if command == "M" then strokes[#strokes + 1] = {} end
      table.insert(strokes[#strokes], { tonumber(x), tonumber(y) })
    end
  end
  return strokes
end

--- Asserts that the labels lie inside the picture and apart, at 6 pixels a character.
local function check_labels(picture)
  local left, top, width, height = picture:match('viewBox="(%S+) (%S+) (%S+) (%S+)"')
  local boxes = {}
  for attributes, label in picture:gmatch("<text([^>]*)>([^<]*)") do
    local x, y, length = attributes:match(' x="(.-)"') + 0, attributes:match(' y="(.-)"') + 0, 6 * utf8.len(label)
    x = x - length * (attributes:find("middle") and 0.5 or attributes:find('"end"') and 1 or 0)
    local box = attributes:find("rotate") and { y - 10, -x - length, y, -x } or { x, y - 10, x + length, y }
    assert(box[1] >= left + 0 and box[2] >= top + 0 and box[3] <= left + width and box[4] <= top + height, label)
    for _, other in ipairs(boxes) do
      local apart = box[3] <= other[1] or other[3] <= box[1] or box[4] <= other[2] or other[4] <= box[2]
      assert(apart, ("%s overlaps %s"):format(label, other.label))
    end
    box.label, boxes[#boxes + 1] = label, box
  end
  assert.is_nil(picture:gsub(">[^<]*", ">"):match('"[^"]*%f[%a]nan') or picture:gsub(">[^<]*", ">"):match("inf"))
end

local function each_kind(label)
  local common = { title = label, x_label = label }
  local map = tables.merge(common, { y_label = label, values = { { 1, 2 } }, x_ticks = { label, label } })
  return {
    plot.lines(tables.merge(common, { y_label = label, series = { { name = label, y = { -1, 2 } } } })),
    plot.bars(tables.merge(common, { bars = { { name = label, group = label, value = -1.5 } } })),
    plot.heatmap(tables.merge(map, { value_label = label })),
    plot.arrows(tables.merge(map, { categories = { label }, directions = { { { 0, 1 }, { NAN, 0 } } } })),
  }
end

describe("an axis", function()
  it("has round ticks", function()
    assert.same({ "0", "0.2", "0.4", "0.6", "0.8", "1" }, labels_of(0, 1, {}))
    assert.same({ "0", "100k", "200k", "300k", "400k", "500k" }, labels_of(0, 5e5, {}))
    assert.same({ "1", "2", "3" }, labels_of(1, 3, { whole = true }))
    assert.same({ "1e-5", "0.0001", "0.001", "0.01", "0.1" }, labels_of(1e-5, 0.1, { log = true }))
    assert.same({ "1", "2", "5", "10", "20", "50" }, labels_of(1, 60, { log = true }))
  end)

  it("has distinct ticks that lie on it, whatever its range", function()
    local rng = sojourn.random.new(1)
    for _ = 1, 500 do
      local low, log = 10 ^ rng:uniform(-30, 30), rng:bernoulli(0.5)
      local axis, seen = scale.new(low, low * (1 + 10 ^ rng:uniform(-12, 12)), { log = log, margin = 0.04 }), {}
      assert(#axis.ticks >= 2 and #axis.ticks <= 12, low)
      for _, tick in ipairs(axis.ticks) do
        assert(not seen[tick.label] and math.abs(axis.share(tick.value) - 0.5) < 0.501, tick.label)
        seen[tick.label] = true
      end
    end
  end)
end)

describe("plot.lines", function()
  it("places points in proportion, on either kind of axis", function()
    for _, options in ipairs { { y = { 0, 1, 4 } }, { y = { 1, 10, 1e4 }, log_y = true } } do
      local line = strokes_in(plot.lines(options):svg(), "#0072b2")[1]
      support.near(0.25, (line[2][2] - line[1][2]) / (line[3][2] - line[1][2]), 1e-3)
      support.near(0.5, (line[2][1] - line[1][1]) / (line[3][1] - line[1][1]), 1e-3)
      assert(line[3][2] < line[1][2])
    end
  end)

  it("leaves a gap, in the band too, where a value is missing", function()
    local series = { y = { 1, 2, NAN, 4, 5 }, low = { 0, 1, NAN, 3, 4 }, high = { 2, 3, NAN, 5, 6 } }
    local picture = plot.lines({ series = { series } }):svg()
    assert.equal(2, #strokes_in(picture, 'stroke="#0072b2"'))
    assert.equal(2, #strokes_in(picture, 'fill="#0072b2"'))
  end)

  it("cuts a line at y_max without bending it, and says which levels are beyond", function()
    local picture = plot.lines({ y = { 0, 1, 10 }, y_max = 1, levels = { { name = "far", y = 50 } } }):svg()
    local line = strokes_in(picture, "#0072b2")[1]
    support.near(10, (line[3][2] - line[1][2]) / (line[2][2] - line[1][2]), 1e-3)
    assert.matches("far (50, off the scale)", picture, 1, true)
  end)

  it("stays small with many points, and keeps a lone spike", function()
    local noise = sojourn.random.new(1):uniform { 100000 }
    local spiked = noise:clone():set(54321, 100)
    local picture = plot.lines({ y = spiked }):svg()
    assert(#picture < 30e3)
    assert(math.min(table.unpack(tables.pluck(strokes_in(picture, "#0072b2")[1], 2))) < 15)
    local cloud = { x = sojourn.random.new(2):uniform { 100000 }, y = noise }
    assert(#plot.lines(cloud):svg() < 200e3)
    assert(#plot.lines({ series = { tables.merge(cloud, { style = "points" }) } }):svg() < 200e3)
  end)

  it("takes columns from rows", function()
    local rows = { { step = 10, loss = 3 }, { step = 20 }, { step = 30, loss = 1 } }
    local chart = plot.lines { rows = rows, x = "step", y = "loss" }
    assert.same({ { series = 1, x = 10, y = 3 }, { series = 1, x = 30, y = 1 } }, chart:rows())
    support.fails("did you mean loss?", plot.lines, { rows = rows, y = "los" })
    support.fails("series 1 has 2 values of y but 1 of x", plot.lines, { y = { 1, 2 }, x = { 1 } })
  end)

  it("draws as text", function()
    local line = plot.lines({ y = { 1, 2 } }):text { width = 28, height = 2 }
    assert.equal(
      "2 ┤        ⣀⣀⠤⠤⠔⠒⠊⠉\n1 ┤⣀⡠⠤⠔⠒⠒⠉⠉\n  └┬──────────────┬\n   1              2",
      line
    )
    local two = plot.lines { series = { { name = "up", y = { 1, 2 } }, { name = "down", y = { 2, 1 } } } }
    assert.matches("* up   + down", tostring(two), 1, true)
    assert.matches("\27[38;5;", two:text { color = true }, 1, true)
  end)
end)

describe("plot.bars", function()
  it("stacks parts, the negative ones to the left", function()
    local chart = plot.bars { parts = { "a", "b", "c" }, bars = { { name = "one", value = { 1, -1, 2 } } } }
    local spans = {}
    for width, x in chart:svg():gmatch('height="18" width="(.-)" x="(.-)"') do
      spans[#spans + 1] = { tonumber(x), tonumber(width) }
    end
    assert.same({ { 110, 110 }, { 0, 110 }, { 220, 220 } }, spans)
    assert.equal("one  ░░░███▓▓▓▓▓▓  2\n█ a   ░ b   ▓ c", chart:text { width = 29 })
  end)

  it("cuts a long bar at x_max, and keeps each group's colour", function()
    local bars = { { name = "short", value = 1, group = "b" }, { name = "long", value = 100, group = "b" } }
    local picture = plot.bars({ bars = bars, groups = { "a", "b" }, x_max = 4 }):svg()
    assert.matches('"#d55e00" height="18" width="110".*"#d55e00" height="18" width="440".*>100</text>', picture)
    assert.equal(1, #strokes_in(picture, 'stroke="white"'))
    assert.is_nil(picture:find(">a</text>"))
  end)
end)

describe("a map", function()
  it("colours its least and greatest cells from the ends of the scale, and the missing ones grey", function()
    local picture = plot.heatmap({ values = { { 0, NAN }, { 5, 5 } }, origin = "bottom" }):svg()
    assert.same({ { { 0, 48 }, { 32, 48 } } }, strokes_in(picture, "#440154"))
    assert.same({ { { 32, 48 }, { 64, 48 } } }, strokes_in(picture, "#dddddd"))
    assert.same({ { { 0, 16 }, { 64, 16 } } }, strokes_in(picture, "#fde725"))
  end)

  it("points its arrows along the rows and the columns", function()
    local options = { values = { { 1, 1, 1 } }, directions = { { { 0, 1 }, { 1, 0 }, { 0, 0 } } } }
    assert.matches("→ ↓ •", tostring(plot.arrows(options)))
    assert.matches("→ ↑ •", tostring(plot.arrows(tables.merge(options, { origin = "bottom" }))))
    support.near({ { 4.8, 16 }, { 27.2, 16 } }, strokes_in(plot.arrows(options):svg(), "#222")[1])
    assert.same({ { { 80, 16 } } }, strokes_in(plot.arrows(options):svg(), 'stroke-width="8"'))
    support.fails("shape [1, 3, 2], got [1, 2]", plot.arrows, tables.merge(options, { directions = { { 0, 1 } } }))
  end)

  it(
    "stays small with many cells",
    function() assert(#plot.heatmap({ values = sojourn.random.new(1):uniform { 300, 400 } }):svg() < 350e3) end
  )
end)

describe("every chart", function()
  it("keeps its labels whole and apart", function()
    for _, chart in ipairs(tables.join(each_kind("x"), each_kind(("a long label "):rep(9)))) do
      check_labels(chart:svg())
    end
    check_labels(plot.lines({ x = { 123456789.01, 123456789.9 }, y = { -1e-7, 1e-7 }, y_label = "y" }):svg())
  end)

  it("draws data that has no extent, or too much", function()
    for _, values in ipairs { {}, { 0 }, { NAN }, { 5, 5 }, { math.huge, 1 }, { -1e308, 1e308 }, { 0, 1e-320 } } do
      local bars = tables.map(values, function(value) return { name = "bar", value = value, low = NAN } end)
      local charts = { plot.lines { y = values }, plot.lines { y = values, log_y = true }, plot.bars { bars = bars } }
      charts[4] = values[1] and plot.heatmap { values = { values } }
      for _, chart in ipairs(charts) do
        check_labels(chart:svg())
        assert.is_string(chart:text())
      end
    end
  end)

  it("keeps a user's text as text, and a negative number as a number", function()
    for _, chart in ipairs(each_kind("=<b a='1'>&\27\255")) do
      local stem = support.folder() .. "/chart"
      chart:save(stem .. ".svg")
      local picture = assert(io.open(stem .. ".svg")):read("a")
      assert.matches("=&lt;b a=&#39;1&#39;&gt;&amp;\u{FFFD}\u{FFFD}", picture, 1, true)
      assert.is_nil(picture:find("<b") or tostring(chart):find("\27"))
      assert.is_nil(("\n" .. assert(io.open(stem .. ".csv")):read("a")):find("[\n,]=") or nil)
    end
    local stem = support.folder() .. "/bars"
    plot.bars({ bars = { { name = "-a", value = -1.5 } } }):save(stem)
    assert.equal("name,value\n'-a,-1.5\n", assert(io.open(stem .. ".csv")):read("a"))
  end)
end)

describe("saving a chart", function()
  local files = require "sojourn.core.files"
  local remarks = require "sojourn.core.remarks"
  local function chart(last) return plot.lines { series = { { name = "a", y = { 3, last } } } } end
  local function data(last) return sojourn.csv.encode(chart(last):rows(), { columns = chart(last).columns }) end

  it("replaces the data that it wrote before", function()
    local folder = support.folder()
    chart(4):save(folder .. "/a.svg")
    chart(5):save(folder .. "/a.svg")
    assert.same({ "a.csv", "a.svg" }, files.list(folder))
    assert.equal(data(5), files.read(folder .. "/a.csv"))
  end)

  it("keeps a file of the user's, also one with its columns that came later, and says so", function()
    for _, saved_before in ipairs { false, true } do
      local folder = support.folder()
      local heard <close> = remarks.listen()
      if saved_before then chart(4):save(folder .. "/a.svg") end
      files.write(folder .. "/a.csv", data(99))
      chart(5):save(folder .. "/a.svg")
      chart(6):save(folder .. "/a.svg")
      assert.same({ "a.chart.csv", "a.csv", "a.svg" }, files.list(folder))
      assert.same({ data(99), data(6) }, { files.read(folder .. "/a.csv"), files.read(folder .. "/a.chart.csv") })
      assert.matches("a.chart.csv", heard[1], 1, true)
    end
  end)
end)
