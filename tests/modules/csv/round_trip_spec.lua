-- Random tables come back from a file as they went in.
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv = sojourn.csv

local SCRAPS = {
  { ",", ";", "\t", "|", " ", "\n", "\r", "\r\n", '"', '""', "'", "#", "\\", "%", "\u{A0}", "\31" },
  { "=", "+", "-", "@", "'=", "=SUM(A1)", "sep=", "1", "0,5", "1,234", "1.234", "nan", "NA", "2024-03-04" },
  { "a", "Word", "é", "e\u{301}", "漢", "🚕", "\u{FEFF}" },
}
local ODD_NUMBERS = { 0 / 0, math.huge, -math.huge, math.maxinteger, math.mininteger, 5e-324, 1e17, 2.0 ^ 63, 0, 1.234 }

local function pick(rng, list) return list[rng:integer(1, #list)] end

--- It has a letter somewhere, since CSV cannot tell the text "12" from the number.
local function random_text(rng)
  local scraps = { "z" }
  for _ = 1, rng:integer(0, 4) do
    table.insert(scraps, rng:integer(1, #scraps + 1), pick(rng, pick(rng, SCRAPS)))
  end
  return table.concat(scraps)
end

local KINDS = {
  random_text,
  random_text,
  function(rng) return rng:integer(-2000, 2000) end,
  function(rng) return rng:integer(1000, 999999) / 1000 end, -- which look as if they had thousands points
  function(rng) return rng:normal() * 10 ^ rng:integer(-300, 300) end,
  function(rng) return pick(rng, ODD_NUMBERS) end,
}

--- No row is empty, since a reader passes over those.
local function random_table(rng)
  local columns, rows = {}, {}
  for position = 1, rng:integer(1, 5) do
    columns[position] = random_text(rng) .. position
  end
  local kinds = tables.map(columns, function() return pick(rng, KINDS) end)
  for index = 1, rng:integer(0, 6) do
    local filled = rng:integer(1, #columns)
    rows[index] = {}
    for position, name in ipairs(columns) do
      rows[index][name] = (position == filled or rng:uniform() < 0.8) and kinds[position](rng) or nil
    end
  end
  return rows, columns
end

local function comparable(rows)
  return tables.map(rows, function(row)
    local copy = {}
    for name, value in pairs(row) do
      copy[name] = value ~= value and { "not a number" } or value
    end
    return copy
  end)
end

describe("a random table", function()
  it("is read as it was written, whole or a row at a time", function()
    local rng, path = sojourn.random.new(1), support.folder() .. "/table.csv"
    for number = 1, 1000 do
      local rows, columns = random_table(rng)
      if number % 4 > 0 then
        csv.write(path, rows, { columns = columns })
      else
        local log = csv.Log(path, columns)
        for _, row in ipairs(rows) do
          log:write(row)
        end
      end
      local _, found, names = pcall(csv.read, path)
      if not (tables.equal(columns, names) and tables.equal(comparable(rows), comparable(found))) then
        assert.same({ columns, rows }, { names, found }, ("%q"):format(csv.encode(rows, { columns = columns })))
      end
    end
  end)

  it("has no cell that a spreadsheet would run", function()
    local rng = sojourn.random.new(2)
    for _ = 1, 500 do
      local cell = csv.encode({ random_text(rng) }):match('^column_1\n"?(.)')
      assert.is_nil(cell:find("[=+@\t\r-]"))
    end
  end)
end)
