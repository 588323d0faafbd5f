-- The reference values are SciPy 1.18's, from the functions named beside them.
local sojourn = require "sojourn"
local student = require "sojourn.stats.student"
local support = require "tests.support"
local stats = sojourn.stats

local A = { 12.1, 9.4, 15.8, 11.0, 10.2, 31.5, 8.7, 13.3, 12.1, 14.9, 7.6 }
local B = { 10.0, 9.9, 13.1, 11.0, 8.4, 17.2, 9.1, 10.8, 12.5, 11.7, 6.9 }

local function check(expected, interval, tolerance)
  support.near(expected, { interval.value, interval.low, interval.high }, tolerance or 1e-10)
end

describe("stats", function()
  it("has Student's quantiles (t.ppf)", function()
    for _, case in ipairs {
      { 0.95, 1, 12.706204736174694 },
      { 0.95, 2, 4.302652729749462 },
      { 0.99, 7, 3.4994832973504924 },
      { 0.5, 3, 0.7648923284043444 },
      { 0.95, 4.37, 2.6861481000408847 },
      { 0.9, 30, 1.697260886593957 },
      { 0.95, 999, 1.9623414611334493 },
      { 0.999, 2500, 3.294422808445366 },
      { 0.95, 1e6, 1.959966356814107 },
    } do
      support.near(case[3], student.critical(case[1], case[2]), 1e-9)
    end
  end)

  it("gives the interval of a mean (ttest_1samp)", function()
    check({ 13.3272727273, 8.93895587739, 17.7155895772 }, stats.student(A))
    check({ 13.3272727273, 9.75763267638, 16.8969127782 }, stats.student(sojourn.tensor.new(A, "float64"), 0.9))
    check({ 3, 3 - 1.963, 3 + 1.963 }, stats.student { 1, 2, 3, 4, 5 }, 2e-4)
    check({ 13.9, 5.37997498766, 22.4200250123 }, stats.batch_means(A, 3))
    assert.equal("3 (1.037 to 4.963, n = 5)", tostring(stats.student { 1, 2, 3, 4, 5 }))
  end)

  it("gives the interval of a difference (ttest_rel, and ttest_ind with unequal variances)", function()
    check({ 2.36363636364, -0.450958962082, 5.17823168935 }, stats.paired(A, B))
    check({ 1.72727272727, -3.28926678117, 6.74381223572 }, stats.welch(A, { table.unpack(B, 1, 6) }))
  end)

  it("gives the interval of a ratio (the delta method on numpy.cov)", function()
    check({ 1.21558872305, 0.985468162047, 1.44570928406 }, stats.ratio(A, B))
    check({ 1.21558872305, 0.985468162047, 1.44570928406 }, stats.regenerative(A, B))
  end)

  it("gives the interquartile mean (trim_mean, and ttest_ind with trim against zeros)", function()
    check({ 11.8571428571, 9.1490273529, 14.5652583614 }, stats.trimmed_mean(A))
    check({ 13.3272727273, 8.93895587739, 17.7155895772 }, stats.trimmed_mean(A, 0))
    assert.equal(4.5, stats.iqm { 1, 2, 3, 4, 5, 6, 7, 100 })
    assert.equal(4.5, stats.iqm { -math.huge, 2, 3, 4, 5, 6, 7, math.huge })
  end)

  it("gives order statistics (quantile_test, numpy.quantile and mannwhitneyu)", function()
    check({ 12.1, 8.7, 15.8 }, stats.median(A))
    support.near(10.76, stats.quantile(A, 0.37))
    assert.equal(-math.huge, stats.quantile({ -math.huge, 1 }, 0.5))
    support.near(0.615702479339, stats.probability_of_improvement(A, B))
    assert.equal(0.5, stats.probability_of_improvement({ 1, 1 }, { 1 }))
  end)

  it("bootstraps (bootstrap with 400,000 resamples), the same way each time", function()
    check({ 13.3272727273, 10.4, 17.5090909091 }, stats.bootstrap(A), 0.02)
    local options = { statistic = stats.iqm, resamples = 50, rng = 3 }
    assert.same(stats.bootstrap(A, options), stats.bootstrap(A, options))
  end)

  it("gives no interval where there can be none", function()
    for _, interval in ipairs {
      stats.student { 7 },
      stats.student { 1, math.huge },
      stats.paired({ 7 }, { 1 }),
      stats.paired({ 1, math.huge }, { 1, math.huge }),
      stats.welch({ 1, 2 }, { 3 }),
      stats.ratio({ 1, 2 }, { 0, 0 }),
      stats.trimmed_mean { 7 },
      stats.median { 1, 2, 3, 4, 5 },
      stats.bootstrap { 7 },
    } do
      assert.same({}, { interval.low, interval.high })
    end
  end)

  it("gives equal samples an interval of no width", function()
    assert.same({ value = 0.1, low = 0.1, high = 0.1, n = 3 }, stats.student { 0.1, 0.1, 0.1 })
    assert.same({ value = -1, low = -1, high = -1, n = 4 }, stats.welch({ 1, 1 }, { 2, 2 }))
  end)

  it("covers the true mean about 95 times in 100, with five samples", function()
    local rng, covered = sojourn.random.new(1), { 0, 0, 0 }
    for _ = 1, 1000 do
      local a, b = rng:normal { 5 }, rng:normal { 5 } * 3
      for kind, interval in ipairs { stats.student(a), stats.welch(a, b), stats.trimmed_mean(a) } do
        covered[kind] = covered[kind] + (interval.low <= 0 and interval.high >= 0 and 0.001 or 0)
      end
    end
    support.near({ 0.95, 0.95, 0.95 }, covered, 0.015)
  end)

  it("leaves the samples as they were, and refuses bad ones", function()
    local samples = { 3, 1, 2 }
    stats.median(samples)
    assert.same({ 3, 1, 2 }, samples)
    support.fails("the samples are empty", stats.student, {})
    support.fails("each item a number", stats.mean, { 1, 0 / 0 })
    support.fails("equally many, got 2 and 1", stats.paired, { 1, 2 }, { 1 })
    support.fails("between 0 and 1, got 95", stats.student, { 1 }, 95)
    support.fails("below 0.5", stats.trimmed_mean, A, 0.5)
    support.fails("11 values cannot fill 50 batches", stats.batch_means, A)
  end)
end)
