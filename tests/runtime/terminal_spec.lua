local files = require "sojourn.core.files"
local open = require "tests.runtime.terminal"
local support = require "tests.support"

local CTRL_C, CTRL_D, CTRL_R, CTRL_U, UP, LEFT = "\3", "\4", "\18", "\21", "\27[A", "\27[D"

describe("the prompt in a terminal", function()
  it("prints expressions, edits the line and leaves at Ctrl-D", function()
    local terminal <close> = open()
    assert.matches("^Sojourn ", terminal.greeting)
    assert.equal("42", terminal:enter("6 * 7"))
    assert.equal("420", terminal:enter("_ * 0" .. LEFT .. "1"))
    assert.equal("2", terminal:enter("utf8.len 'λμx\127'"))
    terminal:send(CTRL_D)
    terminal:expect("\n")
    assert.equal(0, terminal:close())
  end)

  it("runs a pasted block, with its tabs and its lines that go on", function()
    local terminal <close> = open()
    terminal:send(table.concat({
      "local function total(list)",
      "\tlocal sum = 0",
      "",
      "\tfor _, item in ipairs(list) do\tsum = sum + item end",
      "\treturn sum",
      "end",
      "local shout = ('a\tb')",
      "  :upper()",
      "local sum = total { 1, 2 }",
      "  + 4",
      "('%d and %d'):format(sum, shout:byte(2) + shout:byte(3))\r",
    }, "\r"))
    assert.is_nil(terminal:expect("\n7 and 75\n> "):find("prompt:"))
  end)

  it("completes with Tab, and lists the choices", function()
    local terminal <close> = open()
    files.write(terminal.folder .. "/my_costs.csv", "cost\n7\n")
    -- A Tab that arrives together with an Enter was pasted, so wait for each line to be completed.
    local function completed(keys, line)
      terminal:send(keys)
      terminal:expect(line)
      return terminal:enter("")
    end
    completed('local env = sojourn.en\t.ma\t("band\t", { arm\t3 })', 'sojourn.envs.make("bandit", { arms = 3 })')
    assert.equal("3", completed("env.spa\t.act\t", "env.spaces.actions"))
    assert.equal("7", completed('sojourn.csv.read("my\t")[1].cost', '("my_costs.csv")[1].cost'))
    terminal:send("env:re\t")
    terminal:expect("remake  render  reset\n> env:re")
    assert.equal("1", terminal:enter(CTRL_U .. "1"))
  end)

  it("keeps the history for the next time, and searches it", function()
    local first <close> = open()
    first:enter("'needle' .. 1")
    first:enter("2 + 2")
    first:close()
    local second <close> = open("", first.folder)
    assert.equal("4", second:enter(UP))
    second:send(CTRL_R .. "eed\r")
    second:expect("\nneedle1\n")
  end)

  it("recalls a whole block with Up, the next time too", function()
    local first <close> = open()
    first:send("for round = 1, 2 do\r  count = (count or 0) + round -- a comment\rend\r")
    first:expect(">> end\n> ")
    first:send(UP .. "\r")
    first:expect("end\n> ")
    assert.equal("6", first:enter("count"))
    first:close()
    local second <close> = open("", first.folder)
    second:send(UP .. UP .. "\r")
    second:expect("end\n> ")
    assert.equal("3", second:enter("count"))
  end)

  it("stops Lua, C, workers and a half-typed statement at Ctrl-C, and keeps the variables", function()
    local terminal <close> = open()
    terminal:enter("local kept, wide = 'safe', sojourn.tensor.ones { 4000, 1 }")
    for _, endless in ipairs {
      "local turns = 0 print('go' .. 'ing') while true do turns = turns + 1 end",
      "print('go' .. 'ing') require('sojourn.system.process').sleep(100)",
      "print('go' .. 'ing') while true do local _ = (wide * wide:reshape(1, -1)):exp() end",
      "print('go' .. 'ing') sojourn.parallel.run(2, function() while true do end end)",
      "print('go' .. 'ing') sojourn.run.train('ppo', { env = 'bandit', copies = 2, iterations = 1e6, threads = 2 })",
    } do
      terminal:send(endless .. "\r")
      terminal:expect("going\n")
      terminal:send(CTRL_C)
      terminal:expect("interrupted\n> ")
    end
    terminal:send("for i = 1, 2 do\r")
    terminal:expect(">> ")
    for _ = 1, 4 do
      terminal:send("unfinished")
      terminal:expect("unfinished")
      terminal:send(CTRL_C)
      terminal:expect("\n> ")
    end
    assert.equal("safe\tnumber\t4000.0", terminal:enter("kept, type(turns), wide:sum():item()"))
  end)

  it("stays after an error in a script, with the script's locals", function()
    local path = support.file("broken.lua", "#!/usr/bin/env sojourn\nlocal given = ...\nerror('oh no')\n")
    local terminal <close> = open("-i broken.lua word", (files.split(path)))
    assert.matches("broken.lua:3: oh no\n> $", terminal.greeting)
    assert.equal("word", terminal:enter("given"))
  end)

  it("draws a chart in colour, as wide as the terminal allows", function()
    local terminal <close> = open()
    local picture = terminal:enter("sojourn.plot.lines { y = { 1, 2 } }")
    assert.equal(88, utf8.len(picture:match("└([^\n]*)")))
    assert.matches("\27[38;5;", files.read(terminal.screen), 1, true)
  end)
end)
