-- Columns with types: numbers as people write them, and dates.
local csv = require "sojourn.csv"
local fuzz = require "tests.fuzz"

local COLUMNS = {
  { name = "when", aliases = { "date" }, type = "time" },
  { name = "count", type = "Natural", optional = true },
  { pattern = "^x%d*$", type = "number", optional = true },
}

return {
  seeds = {
    "when,count,x1\n2024-02-29T12:30:01.25+01:00,3,-1.5e-3\n2024-03-01 00:00:00Z,,2\n1709251200,4,NA\n",
    "Date;X1\n13.04.2024 08:15;1,5\n14.04.2024;1.234,25\n",
    'when,x\n04/13/2024 1:05:09 PM,"1,234.5"\n',
  },
  run = function(bytes) csv.read(fuzz.file("cells.csv", bytes), { columns = COLUMNS }) end,
}
