local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local csv = sojourn.csv

local function read(contents, options) return csv.read(support.file("data.csv", contents), options) end

local function utf16(source, order)
  return (
    ("\u{FEFF}" .. source):gsub(
      utf8.charpattern,
      function(character) return (order .. "I2"):pack(utf8.codepoint(character)) end
    )
  )
end

local COLUMNS = { { name = "name", type = "string" }, { name = "service_rate", type = "Positive" } }

describe("reading CSV", function()
  local CLEAN = "name,service_rate\ncafé,0.5\nb,1200\n"
  for kind, contents in pairs {
    clean = CLEAN,
    ["a byte-order mark"] = '\u{FEFF}"name",service_rate\ncafé,0.5\nb,1200',
    ["UTF-16"] = utf16(CLEAN, "<"),
    ["big-endian UTF-16"] = utf16(CLEAN, ">"),
    ["Windows-1252"] = CLEAN:gsub("é", "\xE9"),
    CRLF = CLEAN:gsub("\n", "\r\n"),
    CR = CLEAN:gsub("\n", "\r"),
    tabs = CLEAN:gsub(",", "\t"),
    ["semicolons and decimal commas"] = "name;service_rate\ncafé;0,5\nb;1.200\n",
    ["quoted numbers with thousands"] = 'name,service_rate\n"café","0.5"\nb,"1,200"\n',
    ["thousands apart"] = "name,service_rate\ncafé,0.5\nb,1\u{A0}200\n",
    spaces = "name , service_rate\n café , 0.5\nb,\u{A0}1200\n",
    ["empty rows"] = "\nname,service_rate\n,\ncafé,0.5\n\nb,1200\n,\n",
    ["a title"] = "Rates, measured\n\nname,service_rate\ncafé,0.5\nb,1200\n",
    ["a sep= line"] = "sep=|\n" .. CLEAN:gsub(",", "|"),
    ["other columns and names"] = "Service Rate,note,NAME\n50%,x,café\n1.2e3,,b\n",
  } do
    it(
      "takes a file with " .. kind,
      function()
        assert.same(
          { { name = "café", service_rate = 0.5 }, { name = "b", service_rate = 1200 } },
          (read(contents, { columns = COLUMNS }))
        )
      end
    )
  end

  it("finds which columns are numbers", function()
    local rows, columns, lines = read "Results\nid,cost,remark\n007,1.5,\n\n12,NA,3 more\n"
    assert.same({ { id = "007", cost = 1.5 }, { id = "12", remark = "3 more" } }, rows)
    assert.same({ { "id", "cost", "remark" }, { 3, 5 } }, { columns, lines })
    assert.same({ { size = 1.5 }, { size = 2.25 } }, (read "size\n1,5\n2,25\n"))
    assert.same({ { 1, 2 }, { 3, 4 } }, (read("1,2\n3,4\n", { header = false })))
  end)

  it("reads dates as Unix seconds", function()
    local options = { columns = { { name = "at", type = "time" } } }
    for _, cell in ipairs {
      "1709251199",
      "2024-02-29T23:59:59Z",
      "2024-03-01 00:59:59+01:00",
      "29.02.2024 23:59:59",
      "2/29/2024 11:59:59 PM",
    } do
      assert.equal(1709251199, read("at\n" .. cell, options)[1].at, cell)
    end
    support.fails("expected a number or a date", read, "at\n2023-02-29", options)
    support.fails("date_order", read, "at\n03/04/2024", options)
    assert.equal(1712102400, read("at\n03/04/2024\n13/04/2024", options)[1].at)
  end)

  it("asks, and does not guess, where a number is in doubt", function()
    support.fails("line 2, column 2 (b): 1,234 may be 1234 or 1.234; say which with decimal", read, "a;b\n1;1,234\n")
    assert.equal(1.234, read("a;b\n1;1,234\n", { decimal = "," })[1].b)
    assert.equal(1234, read("a;b\n1;1,234\n", { decimal = "." })[1].b)
  end)

  it("names the line and the column of a fault", function()
    local options = { columns = COLUMNS }
    support.fails(
      'data.csv, line 4, column 2 (service_rate): expected a number above 0, got "-1"',
      read,
      'name,service_rate\n"a\nb",1\nc,-1',
      options
    )
    support.fails("line 1: expected a column named service_rate", read, "name,rate\na,1\n", options)
    support.fails("line 3: expected 2 cells, got 3", read, "a,b\n1,2\n1,2,3\n4,5\n")
    support.fails("line 2, column 2: a stray quote", read, 'a,b\n1,"2"x\n')
    support.fails("never closed", read, 'a,b\n1,"2\n')
    support.fails("is empty", read, "")
    support.fails("a spreadsheet", read, "PK\3\4\0\0\0\0")
    support.fails("No such file", csv.read, "missing.csv")
  end)

  it("streams a file of many pieces, with lines that span them", function()
    local path, count, last =
      support.file("long.csv", "n,words\n" .. ('1,"two\nlines of some length"\n'):rep(20000) .. "x,y\n"), 0, nil
    support.fails("line 40002, column 1", function()
      for row, line in csv.rows(path, { columns = { { name = "n", type = "integer" } } }) do
        count, last = count + row.n, line
      end
    end)
    assert.same({ 20000, 40000 }, { count, last })
  end)
end)

describe("writing CSV", function()
  it("loses no digit", function()
    local path, rng = support.folder() .. "/numbers.csv", sojourn.random.new(1)
    local rows = { { x = 0.1 + 0.2 }, { x = (1 << 53) + 1 }, { x = math.huge }, { x = -math.huge }, { x = 5e-324 } }
    for _ = 1, 300 do
      rows[#rows + 1] = { x = rng:normal() * 10 ^ rng:integer(-300, 300) }
    end
    csv.write(path, rows)
    assert.same(rows, (csv.read(path)))
    assert.matches("^x\n0.30000000000000004\n9007199254740993\n", files.read(path))
    local not_a_number = read(csv.encode { { x = 0 / 0 } })[1].x
    assert.is_true(not_a_number ~= not_a_number)
  end)

  it("keeps text as text, for a spreadsheet too, and negative numbers as numbers", function()
    local rows = {}
    for index, words in ipairs { "=1+1", "@x", "-a", "'=b", 'a "quote", and\na line', " padded ", "a;b\tc" } do
      rows[index] = { n = -index, words = words }
    end
    assert.matches("^n,words\n%-1,'=1%+1\n%-2,'@x\n%-3,'%-a\n", csv.encode(rows))
    assert.same(rows, (read(csv.encode(rows))))
  end)

  it("takes tensors and lists", function()
    assert.equal("a,b\n1,2\n3,4\n", csv.encode(sojourn.tensor.new { { 1, 2 }, { 3, 4 } }, { columns = { "a", "b" } }))
    assert.equal("column_1\n5\n6\n", csv.encode { 5, 6 })
    support.fails('column "a" must hold', csv.encode, { { a = {} } })
  end)

  it("adds a late column to a log", function()
    local log = csv.Log(support.folder() .. "/log.csv")
    log:write { a = 1, note = "two\nlines" }
    log:write { a = 2, b = 3 }
    log:write { b = 4 }
    local rows, columns = csv.read(log.path)
    assert.same({ "a", "note", "b" }, columns)
    assert.same({ { a = 1, note = "two\nlines" }, { a = 2, b = 3 }, { b = 4 } }, rows)
  end)
end)
