-- Files by columns, and the reading of whole files at once against that of their rows one by one.
local bulk = require "sojourn.csv.bulk"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local csv, tensor = sojourn.csv, sojourn.tensor

describe("columns", function()
  it("are written in the order asked for, and a matrix as several", function()
    local columns = { step = tensor.range(1, 2), name = { "=a", "b,c" }, at = tensor.new { { 1, 2 }, { 3, 0.5 } } }
    assert.equal('step,at_1,at_2,name\n1,1,2,\'=a\n2,3,0.5,"b,c"\n', csv.encode(columns, { columns = { "step" } }))
  end)

  it("are refused if they cannot make a table", function()
    support.fails('column "b" has 1 values, but "a" has 2', csv.encode, { a = { 1, 2 }, b = { 1 } })
    support.fails('column "a" must be a list with no gaps or a tensor, got 3', csv.encode, { a = 3 })
    support.fails("did you mean step", csv.encode, { step = {} }, { columns = { "stpe" } })
  end)

  it("come back as tensors where they can", function()
    local path = support.file("a.csv", "n;x;gap;done;name\n1;0,5;;true;a\n9007199254740993;2;3;false;\n")
    local columns, names, lines = csv.read_columns(path)
    assert.same({ { "n", "x", "gap", "done", "name" }, { 2, 3 } }, { names, lines })
    assert.same({ "int64", { 1, 9007199254740993 } }, { columns.n.dtype, columns.n:totable() })
    assert.same({ { 0.5, 2 }, { true, false } }, { columns.x:totable(), columns.gap:isnan():totable() })
    assert.same({ { true, false }, { "a", "" } }, { columns.done:totable(), columns.name })
  end)

  it("of a rollout have a line for each step of each copy", function()
    local env, path = sojourn.envs.make("mask", { copies = 3 }), support.folder() .. "/steps.csv"
    local rollout = sojourn.rl.Collector(env, env:baseline "random"):collect(2000)
    csv.write(path, rollout)
    local columns = csv.read_columns(path)
    assert.same({ 2, 1 }, { columns.step[4], columns.row[4] })
    for column, values in pairs {
      action = rollout.actions,
      reward = rollout.rewards,
      terminated = rollout.terminated,
      observation_2 = rollout.observations:select(3, 2),
      legal_1 = rollout.masks:select(3, 1),
    } do
      support.near(values:flatten(), columns[column], 0, column)
    end
  end)
end)

describe("a file that is read at once", function()
  local read, taken = bulk.read, 0
  after_each(function() bulk.read = read end)

  --- What a reading gives or says, with the kind of each number.
  local function outcome(path, options, reader)
    bulk.read = reader
    local succeeded, rows, _, lines = pcall(csv.read, path, options)
    local function exactly(value) return ("%q"):format(value) end
    return succeeded and { tables.map(rows, function(row) return tables.map_values(row, exactly) end), lines } or rows
  end

  local function compare(source, options)
    local path = support.file("a.csv", source)
    local function counting(sheet)
      local lists, lines = read(sheet)
      taken = taken + (lists and 1 or 0)
      return lists, lines
    end
    assert.same(outcome(path, options, function() end), outcome(path, options, counting), source:sub(1, 500))
  end

  it("gives what its rows do one by one, whatever its cells are", function()
    local rng = sojourn.random.new(1)
    local USUAL =
      { { "1", "-20", "0", "" }, { "0.5", "1.234", "12.5e-3", "NA" }, { "1.234", "7" }, { "a", "b c", "'=1" } }
    local ODD =
      { "007", "1,234", '"1,5"', "-0", "1.", ".5", "+1", "1e400", "nan", "#N/A", " 2 ", '"a\nb"', '5"', "null", "1e" }
    ODD = tables.join(ODD, { "9223372036854775808", "0x10", "5%", "1.2.3.4", "-0.0", "00.5", "1 000", "\n", "é" })
    local function pick(list) return list[rng:integer(#list)] end
    taken = 0
    for _ = 1, 600 do
      local delimiter, mark, kinds =
        pick { ",", ";", "\t" }, pick { ".", ".", "," }, { pick(USUAL), pick(USUAL), pick(USUAL) }
      local lines = { table.concat({ "a", "b", "c" }, delimiter) }
      for row = 2, rng:integer(2, 6) do
        local cells = tables.map(kinds, function(kind) return rng:uniform() < 0.04 and pick(ODD) or pick(kind) end)
        lines[row] = table.concat(cells, delimiter):gsub("%.", delimiter == "," and "." or mark)
      end
      local typed = { { name = "a", type = pick { "number", "Count", "string" }, optional = rng:uniform() < 0.7 } }
      typed[2] = { name = "c", type = "number", default = rng:uniform() < 0.7 and 4 or nil }
      compare(
        table.concat(lines, pick { "\n", "\r\n", "\n\n" }),
        pick { {}, {}, { columns = typed }, { decimal = mark } }
      )
    end
    assert.is_true(taken > 200)
  end)

  it("has every digit of a number", function()
    local rng, lines = sojourn.random.new(2), { "x" }
    for row = 2, 20000 do
      lines[row] = ("%%.%df"):format(rng:integer(4, 19)):format(rng:normal() * 10 ^ rng:integer(-3, 3))
    end
    lines[#lines + 1] = "9007199254740993.0" -- a tie
    taken = 0
    compare(table.concat(lines, "\n"))
    assert.equal(1, taken)
  end)

  it("names a fault that comes after its first pieces", function()
    local rows = ("123456,0.25,some text\n"):rep(30000)
    for _, last in ipairs { "1,2\n", "x,2,3\n", '1,2,"a"b\n', "1,2,3" } do
      compare("a,b,c\n" .. rows .. last, { columns = { { name = "a", type = "number" } } })
    end
  end)
end)
