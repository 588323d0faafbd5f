local diagnose = require "sojourn.scoring.diagnosis"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"

--- What is said of a learned cost and its curve, beside a rule that costs 100.
local function said(cost, curve, optimum, rule)
  local scores, rng =
    sojourn.run.Scoreboard { name = "cost", direction = "lower", exact = "exact_cost" }, sojourn.random.new(1)
  scores:add("learned", "learned", { cost = rng:normal { 1000 } + cost })
  scores:add(rule or "rule", "baseline", { cost = rng:normal { 1000 } + 100 })
  if optimum then scores:add_exact("optimal", "bound", "exact_cost", optimum) end
  local rows = tables.map(curve, function(value) return { validation_cost = value } end)
  local config = { options = { effort = "normal", iterations = 10 } }
  return diagnose(scores, { config = config, metrics = function() return rows end })
end

local FLAT, FALLING = { 150, 130, 121, 119, 120, 121, 119, 121 }, { 190, 180, 170, 160, 150, 140, 130, 120 }

describe("the cause of a loss", function()
  it("is not given after a win", function() assert.is_nil(said(90, FLAT)) end)

  it(
    "is that the rule is nearly optimal, where the optimum shows it",
    function() assert.matches("rule is within 0.[45]%d*%% of the optimum", said(120, FALLING, 99.5)) end
  )

  it(
    "is that learning was still improving",
    function() assert.matches("still improving when it stopped. Try effort=thorough", said(120, FALLING)) end
  )

  it("is that learning failed, where it has stopped improving", function()
    assert.matches("^Learning failed: ", said(120, FLAT))
    assert.matches("though there is one", said(120, FLAT, 80))
  end)

  it("may be that the rule is hard to beat, unless it acts at random", function()
    assert.matches("may be nearly optimal", said(100, FLAT))
    assert.matches("^Learning failed: it does no better than acting at random", said(100, FLAT, nil, "random"))
  end)

  it("is left open where the curve is too short", function() assert.matches("too short", said(120, { 150, 120 })) end)
end)
