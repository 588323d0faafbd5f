local diagnose = require "sojourn.core.diagnose"
local sojourn = require "sojourn"

--- The first line of what a user's one-line script is told.
local function message_of(line)
  local script = assert(load("local sojourn = ...; local result = " .. line .. "; return result", "@mine.lua"))
  return (select(2, xpcall(script, diagnose, sojourn)):match("[^\n]*"))
end

describe("an error that Lua raises inside Sojourn", function()
  it("names the argument, at the user's line", function()
    assert.equal(
      "mine.lua:1: rl.standardize: advantages must be a tensor, got [1, 2]",
      message_of "sojourn.rl.standardize { 1, 2 }"
    )
    assert.equal(
      "mine.lua:1: rl.chosen_values: actions must be a tensor, got nil",
      message_of "sojourn.rl.chosen_values(sojourn.tensor.ones(2))"
    )
  end)

  it(
    "does so for one that comes with no position",
    function()
      assert.equal(
        "mine.lua:1: rl.figures: episodes must be a list, each item a table, got nil",
        message_of "sojourn.rl.figures()"
      )
    end
  )

  it("tells of a dot in place of a colon", function()
    local expected = "mine.lua:1: Env:step is a method: call it with a colon, as in object:step(...)"
    assert.equal(expected, message_of "sojourn.envs.make('cartpole').step { 1 }")
  end)

  it(
    "is at the user's line even when no argument is to blame",
    function()
      assert.equal(
        "mine.lua:1: a value is not what this call expects",
        message_of "sojourn.rl.summarize { { total_reward = {} } }"
      )
    end
  )

  it("leaves every other error as it is", function()
    assert.equal("attempt to index a nil value", message_of "ipairs({})(nil, 0)")
    assert.equal("mine.lua:1: mine", message_of "error 'mine'")
    assert.matches("^mine.lua:1: tensor.zeros: sizes", message_of "sojourn.tensor.zeros(-1)")
  end)
end)
