--- Pictures as PDF and PNG.
local files = require "sojourn.core.files"
local native = require "sojourn.plot.native"

local resolve = require("sojourn.core.options").checker(...)

local formats = {}

local SVG_DPI = 96

---@class plot.save.options
---@field dpi? Positive The dots per inch of a PNG. At 96 it has the size of the SVG. Default: 192.

--- "pdf" or "png", if a path ends in one of them.
---@param path string
---@return string?
function formats.of(path) return path:lower():match("%.(pdf)$") or path:lower():match("%.(png)$") end

---@param svg string
---@param path string
---@param given? plot.save.options
function formats.render(svg, path, given)
  files.write(path, native.render(svg, formats.of(path), resolve("plot.save", given, "save").dpi / SVG_DPI))
end

return formats
