--- Saved pictures in another format.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local formats = require "sojourn.plot.formats"
local types = require "sojourn.core.types"

---@class sojourn.plot
local plot = {}

---@class plot.save.options
---@field dpi? Positive The dots per inch of a PNG. At 96 it has the size of the SVG. Default: 192.

--- Turns an SVG file, such as one in a run's `plots/`, into a PDF or a PNG. The ending of `to` says which.
---
---     sojourn.plot.lines({ y = { 1, 4, 9 } }):save "squares.svg"
---     sojourn.plot.convert("squares.svg", "squares.pdf")
---@param from Path
---@param to Path
---@param given? plot.save.options
function plot.convert(from, to, given)
  if not formats.of(types.check(to, "Path", "plot.convert: the file to write")) then
    fail("plot.convert: %s must end in .pdf or .png", to)
  end
  formats.render(files.read(from), to, given)
end

return plot
