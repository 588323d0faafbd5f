local robustness = require "tests.robustness"

describe("wrong calls on the tour of learning", function()
  it("end in Lua errors at the user's line", function() assert.is_true(robustness.assault "learning" > 3000) end)
end)
