local sojourn = require "sojourn"
local support = require "tests.support"
local random = sojourn.random

describe("a stream", function()
  it("depends on its seed and labels alone", function()
    local parent, untouched = random.new(1), random.new(1)
    parent:uniform()
    assert.equal(parent:split("a", 2):uniform(), untouched:split("a"):split(2):uniform())
    assert.equal(random.new(1, "a"):uniform(), parent:split("a"):uniform())
    assert.not_equal(parent:split("a"):uniform(), parent:split("b"):uniform())
    assert.not_equal(parent:split(1):uniform(), parent:split("1"):uniform())
    assert.not_equal(random.new(1):uniform(), random.new(2):uniform())
  end)

  it("goes on the same from a saved state", function()
    local stream, other = random.new(1), random.new(2)
    stream:normal()
    other:set_state(stream:get_state())
    assert.equal(stream:clone():normal(), other:normal())
    support.fails("set_state", other.set_state, other, sojourn.tensor.zeros(5, "int64"))
  end)

  local COUNT = 40000
  for _, case in ipairs {
    { "uniform", { 2, 5 }, mean = 3.5, variance = 0.75 },
    { "normal", { 1, 2 }, mean = 1, variance = 4 },
    { "exponential", { 4 }, mean = 0.25, variance = 1 / 16 },
    { "gumbel", {}, mean = 0.5772157, variance = math.pi ^ 2 / 6 },
    { "pareto", { 10, 9 }, mean = 10, variance = 1.25 },
    { "bernoulli", { 0.3 }, mean = 0.3, variance = 0.21 },
    { "poisson", { 3 }, mean = 3, variance = 3 },
    { "poisson", { 500 }, mean = 500, variance = 500 },
    { "binomial", { 10, 0.3 }, mean = 3, variance = 2.1 },
    { "binomial", { 400, 0.9 }, mean = 360, variance = 36 },
    { "binomial", { 100000, 0.2 }, mean = 20000, variance = 16000 },
    { "geometric", { 0.25 }, mean = 4, variance = 12 },
    { "integer", { 1, 6 }, mean = 3.5, variance = 35 / 12 },
  } do
    it(("draws %s(%s) with the right moments"):format(case[1], table.concat(case[2], ", ")), function()
      local stream = random.new(5)
      table.insert(case[2], { COUNT })
      local draws = stream[case[1]](stream, table.unpack(case[2])):to("float64")
      assert.near(case.mean, draws:mean():item(), 4 * math.sqrt(case.variance / COUNT))
      assert.near(1, draws:var():item() / case.variance, 0.08)
    end)
  end

  it("chooses by weight, and shuffles evenly", function()
    local stream, chosen, firsts = random.new(1), { 0, 0, 0 }, { 0, 0, 0 }
    for _ = 1, 6000 do
      local choice, first = stream:choice { 1, 0, 3 }, stream:permutation(3)[1]
      chosen[choice], firsts[first] = chosen[choice] + 1 / 6000, firsts[first] + 1 / 6000
    end
    support.near({ 0.25, 0, 0.75 }, chosen, 0.02)
    assert.equal(0, chosen[2])
    support.near({ 1 / 3, 1 / 3, 1 / 3 }, firsts, 0.02)
    assert.is_true(stream:permutation(100):sort():equal(sojourn.tensor.range(1, 100)))
  end)

  it("refuses parameters that make no distribution", function()
    local stream = random.new(1)
    support.fails("exponential", stream.exponential, stream, -1)
    support.fails("integer", stream.integer, stream, 5, 4)
    support.fails("choice", stream.choice, stream, { 0, 0 })
  end)

  it("prints as what its seed and labels decide", function()
    assert.matches("^random stream %x+$", tostring(random.new(1)))
    assert.equal(tostring(random.new(1, "noise")), tostring(random.new(1):split("noise")))
    assert.not_equal(tostring(random.new(1)), tostring(random.new(2)))
  end)
end)
