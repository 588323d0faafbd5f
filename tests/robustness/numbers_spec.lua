local robustness = require "tests.robustness"

describe("wrong calls on the tour of numbers", function()
  it("end in Lua errors at the user's line", function() assert.is_true(robustness.assault "numbers" > 5000) end)
end)
