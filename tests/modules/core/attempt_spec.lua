local attempt = require "sojourn.core.attempt"
local fail = require "sojourn.core.fail"

describe("attempt", function()
  it("gives every result", function() assert.same({ true, 1, 2 }, { attempt(table.unpack, { 1, 2 }) }) end)

  it("drops the caller's position and keeps any other", function()
    assert.same({ false, "jobs.csv:3: no size" }, { attempt(fail, "jobs.csv:%d: no size", 3) })
    assert.same({ false, "mine.lua:1: broken" }, { attempt(load("error('broken')", "@mine.lua")) })
  end)

  it(
    "lets an interruption through",
    function() assert.same({ false, "interrupted" }, { pcall(attempt, error, "interrupted", 0) }) end
  )
end)
