local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local COST = { name = "cost", direction = "lower", unit = "jobs" }

--- A run with these scores: a list of samples, an exact number or "unstable" for each policy.
local function recorded(policies, metric)
  local scores, run =
    sojourn.run.Scoreboard(metric or COST), sojourn.run.create { name = "test", out = support.folder() }
  for _, name in ipairs(tables.sorted_keys(policies)) do
    local role, score = name == "learned" and name or name == "optimal" and "bound" or "baseline", policies[name]
    if type(score) == "table" then
      scores:add(name, role, { cost = score })
    elseif score == "unstable" then
      scores:add_unstable(name, role, "cost")
    else
      scores:add_exact(name, role, "cost", score)
    end
  end
  run:record(scores)
  run:close()
  return run
end

describe("the scores", function()
  it("have Student's intervals, and none from one sample", function()
    local run = recorded { learned = { 1, 2, 3, 4, 5, 0 / 0 }, once = { 7 }, wild = "unstable" }
    local learned = support.result(run, "learned", "cost")
    support.near({ 3, 3 - 1.963243, 3 + 1.963243, 5 }, { learned.value, learned.low, learned.high, learned.n }, 1e-6)
    assert.same(
      { policy = "once", role = "baseline", metric = "cost", value = 7, n = 1, status = "estimated" },
      run:results()[2]
    )
    assert.same({ policy = "wild", role = "baseline", metric = "cost", status = "unstable" }, run:results()[3])
  end)

  it("are compared in pairs", function()
    local rows = recorded({ learned = { 9, 99, 999 }, rule = { 10, 100, 1000 } }):comparisons()
    assert.same({ "difference", "ratio", "median_ratio" }, tables.pluck(rows, "statistic"))
    support.near(
      { -1, -1, -1, 1107 / 1110, 0.99 },
      { rows[1].value, rows[1].low, rows[1].high, rows[2].value, rows[3].value }
    )
  end)
end)

describe("the verdict", function()
  local function says(words, ...)
    local verdict = recorded(...):verdict()
    assert.truthy(verdict:find(words, 1, true), verdict)
  end

  it("names the best baseline, the bound and the one seed", function()
    local policies =
      { learned = { 9, 9.1, 8.9 }, poor = { 20, 21, 22 }, good = { 10, 10, 10 }, optimal = 8, wild = "unstable" }
    says("Learning beats the best baseline, good: cost 9 against 10 jobs, 10% lower", policies)
    says("Against the bound optimal (8), its cost is 12.5% higher.", policies)
    says("This covers one training seed.", policies)
    says("Learning loses to the best baseline, poor", policies, { name = "cost", direction = "higher" })
  end)

  it("says when it cannot tell, and when learning fails", function()
    says("The interval cannot tell", { learned = { 1, 5, 2 }, rule = { 4, 1, 4 } })
    says("With no interval", { learned = { 1 }, rule = { 4 } })
    says("Learning ties", { learned = 3, rule = 3 })
    says("The learned policy is unstable.", { learned = "unstable", rule = { 4, 5 } })
  end)
end)
