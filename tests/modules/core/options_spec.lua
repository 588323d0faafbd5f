local options = require "sojourn.core.options"
local support = require "tests.support"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

describe("a value from the command line", function()
  it("is read by its type", function()
    assert.same({ 64, 32 }, types.parse("[64, 32]", "Count[]", "x"))
    assert.same({ {}, { 7 } }, { types.parse("[]", "Count[]", "x"), types.parse("7", "Count[]", "x") })
    assert.same({ { 1, 2 }, { 3 } }, types.parse("[[1,2],[3]]", "number[][]", "x"))
    assert.equal("integer", math.type(types.parse("1e6", "Count", "x")))
    assert.same({ false, "12", "best", 12 }, {
      types.parse("no", "boolean", "x"),
      types.parse("12", "string", "x"),
      types.parse("best", '"best"|Natural', "x"),
      types.parse("12", '"best"|Natural', "x"),
    })
  end)

  it("is refused with what was expected and what came", function()
    for _, source in ipairs { "nan", "inf", "0x10", "", "0", "1,5" } do
      support.fails("x must be a number above 0, got", types.parse, source, "Positive", "x")
    end
  end)
end)

describe("options", function()
  local schema = options.declare({ sizes = { 1, 2 }, verbose = true, { "rate", nil, "Fraction", "a share" } }, "here")

  it("get their defaults, which a change to the result does not reach", function()
    options.resolve(schema, {}, "here").sizes[1] = 9
    assert.same({ sizes = { 1, 2 }, verbose = false }, options.resolve(schema, { verbose = false }, "here"))
  end)

  it("take their types from their defaults", function()
    support.fails(
      'here: sizes must be a list, each item a number, got "many"',
      options.resolve,
      schema,
      { sizes = "many" },
      "here"
    )
    support.fails("did you mean verbose?", options.resolve, schema, { vrebose = true }, "here")
    support.fails("expected one of rate, sizes, verbose", options.resolve, schema, { colour = 1 }, "here")
  end)
end)

describe("text for a page", function()
  it(
    "has no markup and no broken bytes",
    function() assert.equal("&lt;a b=&quot;&amp;&#39;&quot;&gt;\u{FFFD}é", text.escape('<a b="&\'">\xFFé')) end
  )
end)
