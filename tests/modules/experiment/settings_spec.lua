local axes = require "sojourn.sweep.axes"
local files = require "sojourn.core.files"
local options = require "sojourn.core.options"
local settings = require "sojourn.experiment.settings"

describe("an option that lists files", function()
  it("holds each from the root", function()
    local schema = options.declare({ { "maps", nil, "Path[]" } }, "mine")
    local read = settings.read({ maps = "[Makefile,absent]" }, schema, nil, "mine")
    assert.same({ files.absolute "Makefile", "absent" }, read.maps)
  end)
end)

describe("a sweep's axis", function()
  local function read(source)
    return axes.read(source, function() return true end, "x")
  end

  it("takes a lone comma as a value", function() assert.same({ "," }, read(",").values) end)
end)
