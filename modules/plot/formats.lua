--- Pictures as PDF and PNG.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local native = require "sojourn.plot.native"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.plot
local plot = {}

local SVG_DPI = 96

---@class plot.save.options
---@field dpi? Positive The dots per inch of a PNG. At 96 it has the size of the SVG. Default: 192.

--- "pdf" or "png", if a path ends in one of them.
---@nodoc
---@param path string
---@return string?
function plot.format_of(path) return path:lower():match("%.(pdf)$") or path:lower():match("%.(png)$") end

---@nodoc
---@param svg string
---@param path string
---@param given? plot.save.options
function plot.render(svg, path, given)
  files.write(path, native.render(svg, plot.format_of(path), resolve("plot.save", given, "save").dpi / SVG_DPI))
end

--- Turns an SVG file, such as one in a run's `plots/`, into a PDF or a PNG. The ending of `to` says which.
---
---     sojourn.plot.lines({ y = { 1, 4, 9 } }):save "squares.svg"
---     sojourn.plot.convert("squares.svg", "squares.pdf")
---@param from Path
---@param to Path
---@param given? plot.save.options
function plot.convert(from, to, given)
  if not plot.format_of(types.check(to, "Path", "plot.convert: the file to write")) then
    fail("plot.convert: %s must end in .pdf or .png", to)
  end
  plot.render(files.read(from), to, given)
end

return plot
