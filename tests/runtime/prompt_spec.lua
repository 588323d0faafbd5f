local completion = require "sojourn.cli.prompt.completion"
local display = require "sojourn.cli.prompt.display"
local files = require "sojourn.core.files"
local help = require "sojourn.cli.prompt.help"
local locals = require "sojourn.cli.prompt.locals"
local manual = require "sojourn.cli.manual"
local open = require "tests.runtime.terminal"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

--- What the prompt prints for some lines, without the lines themselves.
local function answers(lines)
  local outcome =
    support.shell(("sojourn -i <%s 2>&1"):format(support.file("lines", table.concat(lines, "\n") .. "\n")))
  assert.equal(0, outcome.status)
  return (("\n" .. outcome.stdout):gsub("\n>>? [^\n]*", ""):match("^\n?(.-)\n*$"))
end

describe("the prompt", function()
  it(
    "keeps locals as Lua would in one file",
    function()
      assert.equal(
        "2\tnil\n2\tnew\n3\tnew\nnil\n5",
        answers {
          "local count = 0; function bump() count = count + 1 return count end",
          "bump(); count = count + 1",
          "count, rawget(_G, 'count')",
          "local before = count; local count = 'new'",
          "before, count",
          "bump(), count",
          "do local inner = 1 end",
          "inner",
          "local limit <const> = 5",
          "limit",
        }
      )
    end
  )

  it("shows the calls that led to an error inside functions", function()
    local lines = { "local function inner(x)", "  return x.y.z", "end", "function outer() inner {} end", "outer()" }
    assert.matches("field 'y'%)\n  in inner, at prompt:2\n  in outer, at prompt:1$", answers(lines))
    assert.equal("prompt:1: plain", answers { "local _ = error 'plain'" })
  end)

  it("times a statement, and leaves the name time to the user", function()
    local slept = answers { "time require('sojourn.system.process').sleep(0.02)" }
    assert.is_true(tonumber(slept:match("^(%S+) s by the clock, %S+ CPU%-s$")) >= 0.02)
    assert.matches("^%S+ s by the clock.*\n3\n4$", answers { "time local time = 3", "time", "time and 4" })
  end)

  it(
    "survives variables that are named like Lua's own functions",
    function() assert.equal("{ 0.9, 2, 3 }", answers { "load, next, table = 0.9, 2, 3", "{ load, next, table }" }) end
  )

  it("holds more locals than one function may", function()
    local lines = {}
    for number = 1, 300 do
      lines[number] = ("local v%d = %d"):format(number, number)
    end
    assert.equal("301", answers(tables.join(lines, { "v1 + v300" })))
  end)

  it(
    "joins lines, hides a value after a semicolon and goes on after errors",
    function()
      assert.equal(
        "3\na\nb\nprompt:1: syntax error near 'b'\nprompt:1: oh\nan error that is a table\n4\t2",
        answers {
          "1 +",
          "2",
          "[[a",
          "b]]",
          "7;",
          "-- nothing",
          "a b",
          "error 'oh'",
          "error {}",
          "local _ = 1",
          "2 + 2, _ + 1",
        }
      )
    end
  )

  it("prints what docs/repl.md says, in a terminal", function()
    local terminal <close>, count = open(), 0
    for transcript in files.read("docs/repl.md"):gmatch("```\n(> .-)```") do
      for exchange in transcript:gsub("\n> ", "\n\0> "):gmatch("[^\0]+") do
        local printed, expected = "", exchange:gsub("^> [^\n]*\n", ""):gsub(">> [^\n]*\n", ""):gsub("\n$", "")
        for line, following in exchange:gmatch(">+ ([^\n]*)\n()") do
          if exchange:find("^>> ", following) then
            terminal:send(line .. "\r")
            terminal:expect("\n>> ")
          else
            printed = terminal:enter(line)
            break
          end
        end
        local pattern = expected:gsub("%p", "%%%0"):gsub("…", ".-")
        assert(printed:find("^" .. pattern .. "$"), ("%sprinted\n%s"):format(exchange, printed))
        count = count + 1
      end
    end
    assert(count > 20)
  end)
end)

describe("printing", function()
  it("cuts large values short", function()
    local rows, cycle = {}, { name = "loop" }
    for number = 1, 1000 do
      rows[number] = { iteration = number, loss = 1 / number }
    end
    cycle.next = cycle
    assert.matches("^iteration +loss\n +1 +1%.0\n.*%.%.%.\n.* 1000 +0%.001\n1000 rows$", display.text(rows))
    assert.matches("%.%.%. 1000 in all.* 999, 1000", display.text(tables.pluck(rows, "iteration")))
    assert.equal('{ name = "loop", next = { itself } }', display.text(cycle))
    assert.equal("{ big = float32 tensor [100, 100] }", display.text { big = sojourn.tensor.zeros { 100, 100 } })
    for _, value in ipairs { ("line\n"):rep(1e5), ("é"):rep(1e5), sojourn.tensor.zeros { 8, 8, 8, 8, 8 }, _G } do
      assert(#display.text(value) < 9000 and utf8.len(display.text(value)))
    end
  end)

  it("draws each env that ships", function()
    local shipped = require("sojourn.core.scripts").shipped "^sojourn%.envs%.([%w_]+)%.env$"
    for _, name in ipairs(tables.sorted_keys(shipped)) do
      local env = sojourn.envs.make(name)
      env:reset()
      assert.is_function(env.model.render, name)
      assert.matches("%S", display.text(env:render()))
      assert.matches("Options\n", help(env))
    end
  end)
end)

describe("help", function()
  it("has a signature and an example for every function, by name and by value", function()
    for _, entry in ipairs(tables.filter(manual.entries(), function(entry) return entry.kind == "function" end)) do
      local holder = manual.holder(entry.owner, require("sojourn." .. entry.module) and entry.module)
      local exists_here = holder or entry.owner == entry.module -- a worker's methods exist only inside it
      assert(manual.example_of(entry):find(entry.member, 1, true), entry.name .. " has no example")
      assert(manual.split_example(entry.help) ~= "", entry.name .. " has no words")
      assert(not exists_here or manual.find_value(holder[entry.member]), entry.name)
    end
    for _, name in ipairs { "tensor.eye", "Stream:normal", "optim.Adam", "run.sweep", "nn.Module:zero_grad" } do
      assert.matches("^" .. name .. "%(.*\nExample\n  %S", help(name))
    end
    assert.equal(help("nn.Linear"), help(sojourn.nn.Linear { inputs = 1, outputs = 1, rng = 1 }))
    assert.matches("log_y?: boolean", help(sojourn.plot.lines), 1, true)
    assert.matches("did you mean nn.Linear?", help("nn.Linaer"), 1, true)
  end)

  it("reads the comment above a user's function", function()
    local mine =
      dofile(support.file("mine.lua", "--- Doubles.\n---@param x number any\nlocal function f(x) end\nreturn f"))
    assert.matches("^function%(x%), at .*mine.lua:3\n\nDoubles.\n\nParameters\n  x: number +any$", help(mine))
  end)
end)

describe("completion", function()
  local function offered(source) return select(2, completion.candidates(source)) end

  setup(function()
    local source = "local sojourn = require 'sojourn' local env, t = sojourn.envs.make 'bandit', sojourn.tensor.ones(1)"
    locals.keep(locals.compile(source .. " local trap = setmetatable({}, { __index = error })", "=test")())
  end)

  it("knows variables, modules, fields and methods", function()
    assert.same({ "sojourn" }, offered "x = 'a'..soj")
    assert.same({ "random", "rl", "run" }, offered "sojourn.r")
    assert.same({ "get_state" }, offered "env:get")
    assert.same({ "shape" }, offered "print(t.sha")
    assert.same({ "squeeze" }, offered "t:sque")
    assert.same({}, offered "trap.a.b")
    assert.same({ "Linear" }, offered "?nn.Lin")
  end)

  it("knows names, option keys and their choices", function()
    assert.same({ "cartpole" }, offered 'sojourn.envs.make("cart')
    assert.same({ "ppo" }, offered "sojourn.run.train 'pp")
    assert.same({ "sojourn.nn" }, offered 'require "sojourn.n')
    assert.same({ "hidden = " }, offered "sojourn.nn.MLP {\n inputs = 1,\n hi")
    assert.same({ "arms = " }, offered "env:remake { ar")
    assert.same({ "gae_lambda = ", "gamma = " }, offered 'sojourn.run.train("ppo", { hidden = { 4 }, ga')
    assert.same({ "trials = " }, offered 'sojourn.run.sweep("ppo", { tri')
    assert.same({ "bandit" }, offered 'sojourn.run.train("ppo", { env = "ban')
    assert.same({ "env.arms" }, offered 'sojourn.run.train("ppo", { env = "bandit", ["env.a')
    assert.same({ "relu" }, offered 'sojourn.nn.MLP { activation = "r')
    assert.same({ "optimal" }, offered 'env:baseline "o')
  end)

  it("knows paths, and inserts what the choices share", function()
    assert.same({ "tests/runtime/" }, offered 'dofile "tests/runt')
    assert.same({ "_" }, { completion.complete("sojourn.plot.lines { log", 80) })
    assert.same({ "", "log_x  log_y" }, { completion.complete("sojourn.plot.lines { log_", 80) })
    assert.same({ "  " }, { completion.complete("if x then\n", 80) })
  end)
end)
