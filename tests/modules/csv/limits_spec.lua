local sojourn = require "sojourn"
local support = require "tests.support"
local csv = sojourn.csv

local MEBIBYTE = 1 << 20

local function read(contents, options) return csv.read(support.file("data.csv", contents), options) end

local function make_map(contents) return sojourn.envs.make("gridworld", { map = support.file("a.map", contents) }) end

describe("the limits of files", function()
  it("allow a cell of 1 MiB, quoted or not", function()
    local cell = ("x"):rep(MEBIBYTE)
    assert.is_true(read("a,b\n1," .. cell)[1].b == cell)
    assert.is_true(read('a,b\n1,"' .. cell .. '"\n')[1].b == cell)
    support.fails("line 2, column 2: a cell can hold at most 1 MiB", read, "a,b\n1,x" .. cell)
  end)

  it("stop a quote that is never closed, at its own line", function()
    local rows = ("1,2\n"):rep(MEBIBYTE // 2)
    support.fails("line 3, column 2: a quote is opened and not closed within 1 MiB", read, 'a,b\n1,2\n1,"2\n' .. rows)
  end)

  it("allow 100,000 columns", function()
    local row = ("1,"):rep(99999) .. "2"
    assert.equal(2, read(row, { header = false, columns = { { name = "a" } } })[1].a + 1)
    support.fails("line 1, column 100001: a row can have at most 100000 cells", read, row .. ",3")
  end)

  it("stop a line, or a row of many lines, past 16 MiB", function()
    support.fails("has a line of more than 16 MiB", read, ("x"):rep(17 * MEBIBYTE))
    local cell = '"' .. (("x"):rep(1023) .. "\n"):rep(1000) .. '",'
    support.fails("line 2: a row can hold at most 16 MiB", read, "a,b\n" .. cell:rep(18))
  end)

  it("allow 200 rows of title", function()
    local title, options = ("About this file\n\n"):rep(200), { columns = { { name = "b", type = "number" } } }
    assert.same({ { a = 1, b = 2 } }, (read(title .. "a,b\n1,2\n")))
    assert.same({ { b = 2 } }, (read(title .. "a,b\n1,2\n", options)))
    support.fails("201 rows of title, and can have at most 200", read, title .. "More\na,b\n1,2\n", options)
    support.fails("201 rows of title, and can have at most 200", read, title .. "More\na,b\n1,2\n")
  end)

  it("allow a map of 10,000 cells", function()
    local rows = ("X"):rep(98) .. "SG\n" .. (("X"):rep(100) .. "\n"):rep(99)
    assert.equal(100, make_map(rows).model.world.map.rows)
    support.fails("a.map:101: row 101: a map can have at most 10000 cells", make_map, rows .. ("X"):rep(100))
    support.fails("a map can have at most 10000 cells", make_map, rows:rep(200))
  end)

  it("stop a file that never ends", function() support.fails("binary", csv.read, "/dev/zero") end)

  it("leave a pipe to be read once", function()
    local outcome =
      support.shell [[printf 'a;b\n1;0,5\n' | sojourn -e 'print(require("sojourn").csv.read("/dev/stdin")[1].b)']]
    assert.equal("0.5\n", outcome.stdout)
  end)
end)

describe("a file of several blocks", function()
  local BLOCK, ROW = 1 << 18, ',"🚕\né"'

  local function wide(source) return (source:gsub(".", "%0\0")) end

  --- A long row puts the end of the first block at each byte of the next in turn.
  local function check(header, letter, ending, row)
    for shift = 0, 2 * #row, #letter do
      local long = letter:rep((BLOCK - #header - shift) // #letter) .. ending
      local rows, _, lines = read(header .. long .. row .. row)
      assert.same({ { b = "🚕\né" }, { b = "🚕\né" }, { 2, 3, 5 } }, { rows[2], rows[3], lines })
    end
  end

  it("reads the same if one ends inside a character, a line ending or quotes", function()
    check("a,b\r\n", "x", ",\r\n", ROW .. "\r\n")
    check("a,b\r", "x", ",\r", ROW .. "\r")
    check("\xFF\xFE" .. wide "a,b\n", wide "x", wide ",\n", wide ',"' .. "\x3D\xD8\x95\xDE" .. wide '\n\xE9"\n')
  end)
end)
