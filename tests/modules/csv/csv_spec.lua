local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local csv = sojourn.csv

local function read(contents, options) return csv.read(support.file("data.csv", contents), options) end

local COLUMNS = { { name = "name", type = "string" }, { name = "service_rate", type = "Positive" } }

describe("reading CSV", function()
  it("takes numbers, names and quotes as people type them", function()
    local contents = "Service.Rate,note,NAME\n50%,5\" disk,caf\xE9\n1.2e3,,é\n1'200,,\u{A0}b\n"
    assert.same({
      { name = "café", service_rate = 0.5 },
      { name = "é", service_rate = 1200 },
      { name = "b", service_rate = 1200 },
    }, (read(contents, { columns = COLUMNS })))
    assert.same({ { name = "a", service_rate = 2 } }, (read("name  service_rate\na\t 2\n", { columns = COLUMNS })))
  end)

  it("finds which columns are numbers", function()
    local rows, columns, lines = read "Results\nid,cost,remark\n007,1.5,\n\n12,NA,3 more\n"
    assert.same({ { id = "007", cost = 1.5 }, { id = "12", remark = "3 more" } }, rows)
    assert.same({ { "id", "cost", "remark" }, { 3, 5 } }, { columns, lines })
    assert.same({ { size = 1.5 }, { size = 2.25 } }, (read "size\n1,5\n2,25\n"))
    assert.same({ { id = "12345678901234567890" } }, (read "id\n12345678901234567890\n"))
    assert.same({ { host = "192.168.100.200" } }, (read "host\n192.168.100.200\n"))
    assert.same({ { name = "Ann" }, { name = "Lee, K" } }, (read "name\nAnn\nLee, K\n"))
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
      "1709251199000000",
      "20240229T235959Z",
      "29-Feb-24 23:59:59",
      "Thu, 29 Feb 2024 23:59:59 GMT",
      "01/Mar/2024:00:59:59 +0100",
      "Feb 29, 2024 11:59:59 pm",
    } do
      assert.equal(1709251199, read('at\n"' .. cell .. '"', options)[1].at, cell)
    end
    for _, cell in ipairs { "2023-02-29", "14 Ma 2024", "10:00.5", "2024-03-04 10:00:00 EST", "2024-03-0410:00" } do
      support.fails("expected a number or a date", read, "at\n" .. cell, options)
    end
    support.fails("date_order=dmy or date_order=ymd", read, "at\n24/03/15", options)
    support.fails(
      "line 3, column 1 (at): 04/13/2024 is no date in the order dmy",
      read,
      "at\n13/04/2024\n04/13/2024",
      options
    )
    support.fails("1.70955E+12 has lost its last digits", read, "at\n1.70955E+12", options)
    support.fails("time_unit=spreadsheet", read, "at\n45355.5", options)
    support.fails("date_order", read, "at\n03/04/2024", options)
    assert.equal(1712102400, read("at\n03/04/2024\n13/04/2024", options)[1].at)
  end)

  it("asks, and does not guess, where a number is in doubt", function()
    support.fails("line 2, column 2 (b): 1,234 may be 1234 or 1.234; say which with decimal", read, "a;b\n1;1,234\n")
    assert.equal(1.234, read("a;b\n1;1,234\n", { decimal = "," })[1].b)
    assert.equal(1234, read("a;b\n1;1,234\n", { decimal = "." })[1].b)
  end)

  it("takes the decimal mark from a number's own column first, and never from text", function()
    assert.same({ 1.234, 1.234 }, { read('a,b\n"1,5",1.234\nx,1.234\n')[1].b, read("a;b\n0,5;1.234\n1;0.5\n")[1].b })
    support.fails("1.234 may be 1.234 or 1234", read, 'a,b\n"1,5",1.234\n')
  end)

  it("takes back a guess at the decimal mark that a row far below belies", function()
    local contents, columns = "a\tb\n1\t1.234\n" .. ("1\t2\n"):rep(70000), { { name = "b", type = "number" } }
    support.fails("line 70003, column 2 (b): 0,5 leaves 1.234", read, contents .. "1\t0,5\n", { columns = columns })
  end)

  it("checks the columns that are asked for", function()
    support.fails("did you mean aliases?", read, "a\n1\n", { columns = { { name = "a", alias = { "b" } } } })
    support.fails("column 1 needs either a name or a pattern", read, "a\n1\n", { columns = { { type = "number" } } })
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
    support.fails("line 3, column 2: a stray quote", read, 'Title\na,b\n1,"2"x\n')
    support.fails("line 2: expected 1 cells, got 2", read, "a,\n1,2\n")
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
