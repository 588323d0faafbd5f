-- Histograms, marks, bands, and charts as PDF and PNG.
local files = require "sojourn.core.files"
local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local plot = sojourn.plot

describe("a histogram", function()
  it("counts each value in one bin, the last edge too, and says what it leaves out", function()
    local heard <close> = remarks.listen()
    local rows = plot.histogram({ values = { 0, 1, 1, 2.5, 4, 5, 0 / 0 }, bins = { 0, 1, 4 }, density = true }):rows()
    assert.same({ 1, 4 }, tables.pluck(rows, "count"))
    support.near({ 1 / 5, 4 / 5 / 3 }, tables.pluck(rows, "density"))
    assert.matches("leaves out 2 of its 7 values", heard[1])
  end)

  it("gives whole numbers a bin each, and several samples the same bins", function()
    local rows = plot.histogram({ series = { { values = { 1, 1, 3 } }, { values = { 2 } } } }):rows()
    assert.same({ 0.5, 1.5, 2.5, 0.5, 1.5, 2.5 }, tables.pluck(rows, "low"))
    assert.same({ 2, 0, 1, 0, 1, 0 }, tables.pluck(rows, "count"))
  end)

  it("draws any values, on either axis", function()
    for _, values in ipairs { {}, { 7 }, { 1e300, -1e300 }, { 1e20, 1e20 }, { 0.1, 0.1, 0.1, 1e9 } } do
      for _, log_y in ipairs { false, true } do
        local chart = plot.histogram { values = values, log_y = log_y }
        assert.is_nil(chart:svg():find("nan"))
        assert.equal(#values, sojourn.tensor.new(tables.pluck(chart:rows(), "count")):sum():item())
      end
    end
    support.fails("two or more rising edges", plot.histogram, { values = { 1 }, bins = { 2, 1 } })
  end)
end)

describe("a line chart", function()
  local function summed(runs, band)
    local row = plot.lines({ series = { { runs = runs } }, band = band }):rows()[1]
    return { row.low, row.y, row.high }
  end

  it("sums runs up by each kind of band", function()
    local runs, deviation = { { 1 }, { 2 }, { 6 } }, math.sqrt(7)
    for band, reach in pairs {
      deviation = deviation,
      standard_error = deviation / 3 ^ 0.5,
      interval = 4.302653 * deviation / 3 ^ 0.5,
    } do
      support.near({ 3 - reach, 3, 3 + reach }, summed(runs, band), 1e-6, band)
    end
    assert.same({ { 1, 3, 6 }, { 1.5, 2, 4 } }, { summed(runs, "range"), summed(runs, "quartiles") })
  end)

  it("shows the range of a few runs and the interval of more, and says which", function()
    local few, more = { { 1 }, { 2 }, { 6 } }, { { 1 }, { 2 }, { 6 }, { 3 }, { 3 } }
    assert.same({ summed(few, "range"), summed(more, "interval") }, { summed(few), summed(more) })
    assert.matches("mean, least and greatest of 3 runs", plot.lines({ series = { { runs = few } } }):svg())
  end)

  it("has its marks in the picture, the text and the data", function()
    local chart = plot.lines { y = { 1, 2 }, marks = { { x = 5, name = "a <switch>" } } }
    assert.matches(">a &lt;switch&gt;</text>", chart:svg())
    assert.matches("a <switch> at 5$", chart:text())
    assert.same({ series = "a <switch>", x = 5 }, chart:rows()[3])
  end)
end)

describe("a chart", function()
  it("is saved as PDF and PNG, at the size of its SVG", function()
    local outcome = support.shell([[sojourn -e '
      local plot = require "sojourn.plot"
      for last = 3, 4 do
        local chart = plot.lines { y = { 1, last }, title = "λ & μ" }
        chart:save "a.svg" chart:save "a.pdf" chart:save("a.PNG", { dpi = 288 })
      end
      plot.convert("a.svg", "b.png")
      print(pcall(plot.convert, "a.csv", "c.png"))']])
    assert.matches("false.*this is no SVG picture", outcome.stdout .. outcome.stderr)
    local function read(name) return files.read(outcome.folder .. "/" .. name) end
    local names = files.list(outcome.folder)
    table.sort(names)
    assert.same({ "a.PNG", "a.PNG.csv", "a.csv", "a.pdf", "a.pdf.csv", "a.svg", "b.png" }, names)
    assert.equal(read "a.csv", read "a.pdf.csv")
    local width = tonumber(read("a.svg"):match(' width="(%d+)"'))
    assert.same({ "\137PNG", 3 * width }, { read("a.PNG"):sub(1, 4), (string.unpack(">I4", read "a.PNG", 17)) })
    assert.equal(2 * width, (string.unpack(">I4", read "b.png", 17)))
    assert.matches("^%%PDF%-.*%%%%EOF%s*$", read "a.pdf")
    assert.is_true(#read "a.pdf" > 2000) -- an empty page has half of that
  end)
end)
