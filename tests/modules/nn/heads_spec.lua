local sojourn = require "sojourn"
local support = require "tests.support"
local nn, tensor = sojourn.nn, sojourn.tensor

describe("nn.Ordered", function()
  it("adds a line and a parabola to the logits of each group", function()
    local ordered = nn.Ordered { groups = { 3, 2 } }
    support.near({ 1, 2, 3, 4, 5 }, ordered { 1, 2, 3, 4, 5, 0, 0, 0, 0 }, 1e-6)
    support.near({ -1, 0, 1, 0, 0 }, ordered { 0, 0, 0, 0, 0, 2, 0, 0, 0 }, 1e-6)
    support.near({ 1, 0, 1, -1, 1 }, ordered { 0, 0, 0, 0, 0, 0, 6, 4, 0 }, 1e-6)
  end)
end)

describe("nn.Peaked", function()
  it("gives each group the chances of a rounded Gaussian", function()
    local peaked = nn.Peaked { groups = { 4, 3 }, centres = { 2, 1 }, scales = { 2, 1 } }
    peaked.deviation:fill_(0.5)
    local function bell(count, place, deviation)
      local weights = (((tensor.range(1, count):to("float32") - place) / deviation):square() / -2):exp()
      return weights / weights:sum()
    end
    local chances = nn.Categorical(peaked { { 0.25, 1.5 } }, nil, { 4, 3 }):probabilities()[1]
    support.near(tensor.cat { bell(4, 2.5, 1), bell(3, 2.5, 0.5) }, chances, 1e-5)
  end)
end)

describe("nn.Window", function()
  it("shows the last inputs of the present episode, step by step as in a sequence", function()
    local window, inputs =
      nn.Window { inputs = 1, steps = 3 }, tensor.new { { { 1 } }, { { 2 } }, { { 3 } }, { { 4 } } }
    local starts = tensor.new({ { false }, { false }, { false }, { true } }, "bool")
    local expected, state = { { { 1, 0, 0 } }, { { 2, 1, 0 } }, { { 3, 2, 1 } }, { { 4, 0, 0 } } }, nil
    assert.same(expected, window(inputs, nil, starts):totable())
    for step = 1, 4 do
      local seen
      seen, state = window(inputs[step], state, starts[step])
      assert.same(expected[step], seen:totable())
    end
  end)
end)

describe("nn.SharedScorer", function()
  local scorer = nn.SharedScorer { inputs = 3, hidden = { 8 }, outputs = 1, others = 1, rng = 1 }
  local rows = sojourn.random.new(1):normal { 4, 3 }

  it("moves each score with its row, and leaves the other outputs", function()
    local shuffled = scorer(rows:index_select(1, tensor.new({ 3, 1, 4, 2 }, "int64")))
    support.near(scorer(rows):index_select(1, tensor.new({ 3, 1, 4, 2, 5 }, "int64")), shuffled, 1e-5)
  end)

  it(
    "gives the same scores when every row is there twice",
    function() support.near(scorer(rows), scorer(tensor.cat { rows, rows }):narrow(1, 5, 5), 1e-5) end
  )
end)
