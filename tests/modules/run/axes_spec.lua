local axes = require "sojourn.run.sweep.axes"

describe("a sweep's axis", function()
  local function read(source)
    return axes.read(source, function() return true end, "x")
  end

  it("takes a lone comma as a value", function() assert.same({ "," }, read(",").values) end)
end)
