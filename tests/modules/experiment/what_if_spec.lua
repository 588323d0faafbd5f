local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local GUESS = [[
local Guess = require("sojourn").envs.define {
  name = "guess",
  options = { secret = 1, mood = "calm", stakes = { 1, 1 } },
}
function Guess:spaces() return { observation = 1, actions = 3 } end
function Guess:observe() return { 0 } end
function Guess:step(action)
  return action == self.options.secret and #self.options.mood * self.options.stakes[2] or 0, true
end
Guess.baselines.fixed = { grid = { guess = { 1, 2, 3 } }, exhaustive = true }
function Guess.baselines.fixed.act(_, given) return given.guess end
return Guess
]]

describe("eval with several values", function()
  local trained =
    support.train("ppo", { env = support.file("guess.lua", GUESS), iterations = 5, ["eval.greedy"] = true })

  local function evaluate(given) return sojourn.run.evaluate(trained.path, tables.merge({ quiet = true }, given)) end

  local function figures(run, policy)
    local rows = sojourn.csv.read(run:file "what_if.csv")
    return tables.pluck(
      tables.filter(rows, function(row) return row.policy == policy and row.metric == "return" end),
      "value"
    )
  end

  it("tunes the rules again at each, and keeps the policy as it is", function()
    local run = evaluate { secret = "1..3" }
    assert.same({ 4, 4, 4 }, figures(run, "fixed"))
    assert.same({ 4, 0, 0 }, figures(run, "learned"))
    assert.truthy(run:verdict():find("At secret=2 and at secret=3: Learning loses", 1, true))
    assert.equal("file", files.kind(run:file "plots/what_if_secret.svg"))
    assert.equal(tostring(run), tostring(sojourn.run.report(run.path)))
  end)

  it("crosses options, takes words and lists of lists, and leaves one list as one value", function()
    assert.same({ 4, 5, 8, 10 }, figures(evaluate { mood = "calm,angry", ["env.stakes"] = "[1,1],[1,2]" }, "fixed"))
    assert.equal(12, support.result(evaluate { stakes = "[1,3]" }, "fixed", "return").value)
  end)

  it("refuses a bad value before it makes a folder", function()
    local out = support.folder() .. "/eval"
    support.fails("secret", evaluate, { secret = "1,two", out = out })
    support.fails("only a sweep draws", evaluate, { secret = "uniform:1..3", out = out })
    assert.is_nil(files.kind(out))
  end)
end)
