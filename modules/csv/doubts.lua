--- The options that settle what a file leaves in doubt, as an env declares them. Every reader takes the same ones.
local doubts = {
  decimal = { "decimal", nil, { ".", "," }, "a file's decimal mark, where it leaves a number such as 1,234 in doubt" },
  date_order = { "date_order", nil, { "dmy", "mdy", "ymd" }, "where a file leaves a date such as 03/04/2024 in doubt" },
  time_unit = {
    "time_unit",
    nil,
    { "seconds", "milliseconds", "microseconds", "nanoseconds", "spreadsheet" },
    "of a file's times, where they are numbers; a spreadsheet counts days from 1900",
  },
}

---@class csv.Doubts
---@field decimal? "."|","
---@field date_order? "dmy"|"mdy"|"ymd"
---@field time_unit? "seconds"|"milliseconds"|"microseconds"|"nanoseconds"|"spreadsheet"

--- Those of an env's options.
---@param options table
---@return csv.Doubts
function doubts.of(options)
  return { decimal = options.decimal, date_order = options.date_order, time_unit = options.time_unit }
end

return doubts
