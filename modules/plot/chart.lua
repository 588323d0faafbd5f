--- What all charts have in common.
local class = require "sojourn.core.class"
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local types = require "sojourn.core.types"

---@public
---@class plot.Chart
---@field options table
---@field columns string[] Of its CSV.
---@field svg fun(self): string The picture.
---@field rows fun(self): table[] The data that it shows.
local Chart = class.define "plot.Chart"

--- Writes the picture, and its data beside it under the same name with `.csv`.
---@param path Path
function Chart:save(path)
  local stem = types.check(path, "Path", "Chart:save: the path"):gsub("%.svg$", "")
  local picture, data = self:svg(), csv.encode(self:rows(), { columns = self.columns })
  files.write(stem .. ".svg", picture)
  files.write(stem .. ".csv", data)
end

return Chart
