--- Pictures as PDF and PNG.
local files = require "sojourn.core.files"
local native = require "sojourn.plot.native"

local formats = {}

local resolve = require("sojourn.core.options").checker "sojourn.plot.convert"

local SVG_DPI = 96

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
