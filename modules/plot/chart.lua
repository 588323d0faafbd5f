--- What all charts have in common.
local class = require "sojourn.core.class"
local crc32c = require("sojourn.core.checksum").crc32c
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local remarks = require "sojourn.core.remarks"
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
  return present:match("[^\n]*") == data:match("[^\n]*") -- a picture of the first release has no mark
end

--- Writes the picture, and its data beside it under the same name with `.csv`. If a file of that name holds something
--- else, it is kept, and the data goes to `.chart.csv`.
---@param path Path
function Chart:save(path)
  local stem = types.check(path, "Path", "Chart:save: the path"):gsub("%.svg$", "")
  local picture, data = self:svg(), csv.encode(self:rows(), { columns = self.columns })
  local old_picture = files.kind(stem .. ".svg") == "file" and files.read(stem .. ".svg") or nil
  local data_stem = stem
  while not is_free(data_stem .. ".csv", data, old_picture) do
    data_stem = data_stem .. ".chart"
  end
  if data_stem ~= stem then
    remarks.add("%s.csv holds other data and was kept. The chart's data is in %s.csv.", stem, data_stem)
  end
  -- Emptied first, so that a kill leaves no data beside a picture that disowns it.
  if files.kind(data_stem .. ".csv") then files.write(data_stem .. ".csv", "") end
  files.write(stem .. ".svg", (picture:gsub("<svg[^>]*", "%0" .. mark_of(data), 1)))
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
