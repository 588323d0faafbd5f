local robustness = require "tests.robustness"

describe("wrong calls on the tour of exact solutions", function()
  it("end in Lua errors at the user's line", function() assert.is_true(robustness.assault "exact" > 50) end)
end)
