local robustness = require "tests.robustness"

describe("wrong calls on the tour of envs", function()
  it("end in Lua errors at the user's line", function() assert.is_true(robustness.assault "envs" > 1200) end)
end)
