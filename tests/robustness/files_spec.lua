local robustness = require "tests.robustness"

describe("wrong calls on the tour of files", function()
  it("end in Lua errors at the user's line", function() assert.is_true(robustness.assault "files" > 600) end)
end)
