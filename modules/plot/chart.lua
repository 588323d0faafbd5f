--- What all charts have in common.
local class = require "sojourn.core.class"
local crc32c = require("sojourn.core.checksum").crc32c
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local formats = require "sojourn.plot.formats"
local remarks = require "sojourn.core.remarks"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

--- Printing one draws it as text.
---@public
---@class plot.Chart
---@field options table What it was made from.
---@field columns string[] The first columns of its CSV.
---@field svg fun(self): string The picture.
---@field rows fun(self): table[] The data that it shows.
---@field protected sketch fun(self, options: plot.text.options): string[]
local Chart = class.define "plot.Chart"

local OTHER_FORMATS = { "eps", "gif", "jpeg", "jpg", "ps", "tif", "tiff", "webp" }

--- The attribute by which a picture knows the data that was written with it.
---@param data string
---@return string
local function mark_of(data) return (' data-csv="%08x"'):format(crc32c(data)) end

--- Whether a chart's data may go to a file: it is absent or empty, holds the same, or is what the old picture left.
---@param path string
---@param data string
---@param old_picture? string
---@return boolean
local function is_free(path, data, old_picture)
  if files.kind(path) ~= "file" then return not files.kind(path) end
  local present = files.read(path)
  if present == data or present == "" then return true end
  if not old_picture then return false end
  if old_picture:find(" data-csv=", 1, true) then return old_picture:find(mark_of(present), 1, true) ~= nil end
  return present:match("[^\n]*") == data:match("[^\n]*") -- only an SVG has a mark, and not one of the first release
end

--- Writes the picture as PDF or PNG if the path ends so, and otherwise as SVG. Its data goes beside it: that of `a.svg`
--- to `a.csv`, and that of `a.pdf` to `a.pdf.csv`. If such a file holds something else, it is kept, and the data goes
--- to `a.chart.csv`.
---
---     sojourn.plot.lines({ y = { 1, 4, 9 } }):save("squares.png", { dpi = 300 })
---@param path Path
---@param given? plot.save.options
function Chart:save(path, given)
  local stem = types.check(path, "Path", "Chart:save: the path"):gsub("%.svg$", "")
  local picture, data = self:svg(), csv.encode(self:rows(), { columns = self.columns })
  local is_svg = not formats.of(path)
  local old_picture = not is_svg and "" or files.kind(stem .. ".svg") == "file" and files.read(stem .. ".svg") or nil
  if not is_svg then formats.render(picture, path, given) end
  if tables.find(OTHER_FORMATS, stem:lower():match("%.(%a+)$")) then
    remarks.add("A chart can be SVG, PDF or PNG, so this one is in %s.svg.", stem)
  end
  local data_stem = stem
  while not is_free(data_stem .. ".csv", data, old_picture) do
    data_stem = data_stem .. ".chart"
  end
  if data_stem ~= stem then
    remarks.add("%s.csv holds other data and was kept. The chart's data is in %s.csv.", stem, data_stem)
  end
  -- Emptied first, so that a kill leaves no data beside a picture that disowns it.
  if files.kind(data_stem .. ".csv") then files.write(data_stem .. ".csv", "") end
  if is_svg then files.write(stem .. ".svg", (picture:gsub("<svg[^>]*", "%0" .. mark_of(data), 1))) end
  files.write(data_stem .. ".csv", data)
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
