--- What all charts have in common.
local class = require "sojourn.core.class"
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local system = require "sojourn.system"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

--- Printing one draws it as text.
---@public
---@class plot.Chart
---@field options table
---@field columns string[] Of its CSV.
---@field svg fun(self): string The picture.
---@field rows fun(self): table[] The data that it shows.
---@field protected sketch fun(self, options: plot.text.options): string[]
local Chart = class.define "plot.Chart"

--- Writes the picture, and its data beside it under the same name with `.csv`.
---@param path Path
function Chart:save(path)
  local stem = types.check(path, "Path", "Chart:save: the path"):gsub("%.svg$", "")
  local picture, data = self:svg(), csv.encode(self:rows(), { columns = self.columns })
  files.write(stem .. ".svg", picture)
  files.write(stem .. ".csv", data)
end

---@class plot.text.options
---@field width? Count In characters. By default that of the terminal, up to 100.
---@field height? Count The lines inside the axes of a line chart. Default: 14.
---@field color? boolean Whether to use the terminal's colors. Default: false.

--- The picture as text, for a terminal.
---@param given? plot.text.options
---@return string
function Chart:text(given)
  local options = resolve("plot.text", given, "Chart:text")
  options.width = options.width or math.min(100, system.terminal_width(1) or 80)
  return (table.concat(self:sketch(options), "\n"):gsub(" +\n", "\n"):gsub(" +$", ""))
end

---@package
function Chart:__tostring() return self:text() end

return Chart
