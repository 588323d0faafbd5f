local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local tabular = require "sojourn.report.tabular"
local compare = sojourn.run.compare

-- The intervals below are SciPy 1.18's for these costs; see the tests of sojourn.stats.
local A = { 12.1, 9.4, 15.8, 11.0, 10.2, 31.5, 8.7, 13.3, 12.1, 14.9, 7.6 }
local B = { 10.0, 9.9, 13.1, 11.0, 8.4, 17.2, 9.1, 10.8, 12.5, 11.7, 6.9 }

local made = 0

--- Writes the folder of a run whose cost falls in a straight line to `cost`. `false` is an unstable one.
local function write_run(home, given, cost, more)
  made = made + 1
  local path, extra = ("%s/%04d"):format(home, made), more or {}
  files.make_folder(path)
  local config = { format_version = 1, command = "run", experiment = "toy", given = given, digests = extra.digests }
  config.options, config.metric =
    tables.merge(given, extra.derived), { name = "cost", direction = "lower", unit = "jobs" }
  files.write(path .. "/config.json", json.encode(config))
  local results, log =
    {
      { "learned", "learned", "cost", cost or "", "", "", 10, cost and "estimated" or "unstable" },
      { "learned", "learned", "drops", given.seed, "", "", 10, "estimated" },
      { "rule", "baseline", "cost", extra.rule or 20, "", "", 10, "estimated" },
      { "worse", "baseline", "cost", 99, "", "", 10, "estimated" },
    }, {}
  for steps = 0, 100, extra.stride or 50 do
    log[#log + 1] = { #log + 1, steps, (cost or 0) + 100 - steps }
  end
  sojourn.csv.write(path .. "/metrics.csv", log, { columns = { "iteration", "total_steps", "cost" } })
  local columns = { "policy", "role", "metric", "value", "low", "high", "n", "status" }
  if cost ~= nil then sojourn.csv.write(path .. "/results.csv", results, { columns = columns }) end
  return path
end

local function ends_of(interval) return { interval.value, interval.low, interval.high } end

describe("compare", function()
  local home = support.folder()
  for seed = 1, #A do
    write_run(home, { lr = 0.1, seed = seed }, A[seed], { stride = seed % 2 == 0 and 20 or 25 })
    write_run(home, { lr = 0.001, seed = #B + 1 - seed }, B[#B + 1 - seed])
  end

  it("groups by the options that differ, and pairs the groups by seed", function()
    local comparison = compare(home, { reference = "lr=1e-3" })
    assert.same({ "lr=0.001", "lr=0.1" }, tables.pluck(comparison.groups, "name"))
    local group = comparison.groups[2]
    support.near({ 13.3272727273, 8.93895587739, 17.7155895772 }, ends_of(group.mean))
    support.near({ 11.8571428571, 9.1490273529, 14.5652583614 }, ends_of(group.iqm))
    support.near({ 2.36363636364, -0.450958962082, 5.17823168935 }, ends_of(group.difference))
    support.near(1 - 0.615702479339, group.probability_of_improvement)
    support.near({ -6.6727272727, -11.06104412261, -2.2844104228 }, ends_of(group.baseline_difference))
    assert.matches(
      "The interval cannot tell lr=0.1 from the reference, lr=0.001: the difference is 2.4 ± 2.8.",
      comparison:verdict(),
      1,
      true
    )
    assert.matches("In the best group, learning beats the best baseline, rule (20)", comparison:verdict(), 1, true)
    for _, reference in ipairs { "0.1", { lr = 0.1 }, comparison.groups[2].runs[1].path } do
      assert.equal("lr=0.1", compare(home, { reference = reference }).reference.name)
    end
  end)

  it("draws mean curves with bands, across runs that log at different steps", function()
    local rows = tables.filter(compare(home):curves():rows(), function(row) return row.series == "lr=0.1" end)
    assert.same({ 0, 25, 50, 75, 100 }, tables.pluck(rows, "x"))
    support.near({ 88.3272727273, 83.93895587739, 92.7155895772 }, { rows[2].y, rows[2].low, rows[2].high })
  end)

  it("uses Welch's interval for groups with no seeds in common", function()
    local other = support.folder()
    for seed = 1, 6 do
      write_run(other, { lr = 5, seed = 100 + seed }, B[seed])
    end
    local comparison = compare({ home, other, home .. "/" }, { reference = other })
    support.near({ 1.72727272727, -3.28926678117, 6.74381223572 }, ends_of(comparison.groups[3].difference))
    assert.matches("Unpaired, for want of two seeds in common with it: 2 groups.", tostring(comparison), 1, true)
  end)

  it("neither counts a seed twice nor hides runs that have no score", function()
    local mixed = support.folder()
    for _, run in ipairs { { 1, 1, 5 }, { 1, 1, 5 }, { 1, 2, 7 }, { 1, 3 }, { 2, 1, 1 }, { 2, 2, false } } do
      write_run(mixed, { lr = run[1], seed = run[2] }, run[3])
    end
    local comparison = compare(mixed)
    local rows = tables.map(comparison:rows(), function(row) return { row.lr, row.seeds, row.failed, row.mean } end)
    assert.same({ { 1, 2, 0, 6 }, { 2, 1, 1, 1 } }, rows)
    assert.matches("unstable.*: 1 run.*Averaged.*: 1 run.*Left out.*: 1 run", tostring(comparison))
  end)

  it("names groups by what was chosen, and keeps apart other problems and edited scripts", function()
    local mixed = support.folder()
    write_run(mixed, { preset = "big", seed = 1 }, 1, { derived = { alpha = 2 }, rule = 5, digests = { a = "1" } })
    write_run(mixed, { preset = "small", seed = 1 }, 2, { derived = { alpha = 1 }, digests = { a = "1" } })
    assert.same({ "preset" }, compare(mixed).keys)
    assert.matches("the groups face different problems", tostring(compare(mixed)))
    write_run(mixed, { preset = "small", seed = 2 }, 3, { derived = { alpha = 1 }, digests = { a = "2" } })
    assert.equal("preset=small file_version=2", compare(mixed).groups[3].name)
    assert.same({ "alpha=2", "alpha=1" }, tables.pluck(compare(mixed, { by = "alpha" }).groups, "name"))
  end)

  it("names every option that differs, whether one run was given it or none", function()
    local mixed = support.folder()
    write_run(mixed, { gamma = 0.5, seed = 1 }, 8.9, { derived = { ["eval.episodes"] = 10, width = 1 } })
    write_run(mixed, { ["eval.episodes"] = 20, seed = 1 }, 4.7, { derived = { gamma = 0.9, width = 2 } })
    assert.equal("eval.episodes=20 gamma=0.9", compare(mixed).groups[1].name)
    assert.matches("These options differ too: width.", tostring(compare(mixed)), 1, true)
    assert.matches("differ too: eval.episodes, width.", tostring(compare(mixed, { by = "gamma" })), 1, true)
  end)

  it("groups equal runs together, whether the command, config= or eval gave their options", function()
    local small = { env = "cartpole", iterations = 1, copies = 2, rollout_steps = 8, hidden = { 4 }, gamma = 0.5 }
    local first = support.train("ppo", tables.merge(small, { ["eval.episodes"] = 2, ["env.max_steps"] = 9 }))
    local copy = support.train("ppo", { config = first.path, seed = 2 })
    local sweep = support.command { "sweep", "ppo", "config=" .. first.path, "seed=3", "out=sweep" }
    local function evaluated(given) return sojourn.run.evaluate(first.path, tables.merge(given, { quiet = true })) end
    local same = compare { first, copy, sweep.folder, evaluated { max_steps = 9 } }
    assert.same({ 1, 3 }, { #same.groups, same.groups[1].seeds })
    assert.same({ "eval.max_steps" }, compare({ copy, evaluated { max_steps = 5 } }).keys)
    assert.same({ "eval.checkpoint" }, compare({ first, evaluated { checkpoint = 0 } }).keys)

    local warm = support.train("ppo", { config = first.path, weights = first.path })
    local other = support.train("ppo", { config = copy.path, weights = copy.path })
    local starts = compare { first, copy, warm, other, sojourn.run.evaluate(warm.path, { quiet = true }) }
    assert.same({ { "weights" }, { 2, 2 } }, { starts.keys, tables.pluck(starts.groups, "seeds") })
  end)

  it("makes no test where a group has one seed", function()
    local single = support.folder()
    write_run(single, { lr = 1, seed = 1 }, 8.9)
    write_run(single, { lr = 2, seed = 1 }, 4.7)
    for _, comparison in ipairs { compare(single), compare { single, home } } do
      assert.matches("One seed allows no test of the next, .* against it", comparison:verdict())
      assert.matches("one seed allows no test of learning against the best baseline", comparison:verdict())
      assert.is_nil(tostring(comparison):find("cannot") or comparison.groups[2].probability_of_improvement)
    end
  end)

  it("compares any metric and any policy, and says what it cannot find", function()
    assert.equal(6, compare(home, { metric = "drops", direction = "lower" }).groups[1].mean.value)
    assert.equal(20, compare(home, { policy = "rule" }).groups[1].mean.value)
    support.fails("direction=lower or direction=higher", compare, home, { metric = "drops" })
    support.fails("did you mean drops?", compare, home, { metric = "drop" })
    support.fails("did you mean rule?", compare, home, { policy = "rul" })
    support.fails("did you mean cost?", compare, home, { curve = "cots" })
    support.fails("did you mean lr?", compare, home, { by = "lt" })
    support.fails("choose among: lr=0.1; lr=0.001", compare, home, { reference = "lr=7" })
    support.fails("there is no run in", compare, support.folder())
    support.fails("never overwritten", compare, home, { out = home })
  end)

  it("reads a run whose files have been through a spreadsheet", function()
    local path = write_run(support.folder(), { seed = 1 }, 2.5)
    local before = compare(path):curves():rows()
    files.write(path .. "/metrics.csv", "\u{FEFF}" .. files.read(path .. "/metrics.csv"):gsub("\n", "\r\n"))
    files.write(path .. "/results.csv", "\u{FEFF}" .. files.read(path .. "/results.csv"):gsub("\n", "\r\n"))
    assert.equal(sojourn.csv.encode(before), sojourn.csv.encode(compare(path):curves():rows()))
    files.write(
      path .. "/results.csv",
      "policy,role,metric,value,low,high,n,status\nlearned,learned,cost,2.5,,,1,exact"
    )
    assert.equal(2.5, compare(path).groups[1].mean.value)
    for _, mark in ipairs { ",", ";" } do
      local contents = "policy,role,metric,value,low,high,n,status\n'=a,baseline,cost,nan,NA,NA,1,exact\n"
      files.write(path .. "/results.csv", (contents:gsub(",", mark)))
      local result = sojourn.run.open(path):results()[1]
      assert.same({ "=a", true }, { result.policy, result.value ~= result.value, result.low })
    end
  end)

  it("is a command that prints any of four tables, and writes them all with a report", function()
    local outcome = support.command { "compare", home, "format=markdown" }
    assert.equal(
      "| lr | seeds | cost | IQM | difference | P(better) | best baseline | difference from it |\n"
        .. "|---|---|---|---|---|---|---|---|\n"
        .. "| 0.001 | 11 | 11.0 ± 1.8 | 10.7 ± 1.7 | reference |  | rule | -9.0 ± 1.8 |\n"
        .. "| 0.1 | 11 | 13.3 ± 4.4 | 11.9 ± 2.7 | 2.4 ± 2.8 | 0.38 | rule | -6.7 ± 4.4 |\n",
      outcome.stdout
    )
    local saved = outcome.folder .. "/runs/1-compare"
    assert.equal(support.command({ "compare", home, "format=csv" }).stdout, files.read(saved .. "/groups.csv"))
    assert.matches("0.1 & 11 & 13.3 $\\pm$ 4.4 & ", files.read(saved .. "/groups.tex"), 1, true)
    assert.equal(44, #sojourn.csv.read(saved .. "/summary.csv"))
    local report = files.read(saved .. "/report.html")
    assert.matches("The best is lr=0.001.*<table>.*Learning curves.*cost %(jobs, lower is better%)", report)
    os.remove(saved .. "/report.html")
    assert.equal(0, support.command({ "report", saved }).status)
    assert.equal(report, files.read(saved .. "/report.html"))
  end)

  it("keeps a user's text as text", function()
    local named, out = support.folder(), support.folder()
    write_run(named, { value = "=<i>|x", ["a/b"] = -1, seed = 1 }, 1)
    write_run(named, { value = "plain", ["a/b"] = -2, seed = 1 }, 2)
    compare(named, { out = out })
    assert.is_nil(files.read(out .. "/report.html"):find("<i>"))
    assert.matches('^run,a/b,option.value,seed,.-,%-1,"\'=<i>|x",1,cost,1,', files.read(out .. "/summary.csv"))
    local cells = { { "a_b _c_ *d*", "[e]<f>|\n" }, { "-1.5 ± 2", "\\50% & $#{~^}" } }
    assert.equal("| a_b \\_c\\_ \\*d\\* | \\[e\\]\\<f\\>\\|  |", tabular.markdown(cells):match("[^\n]*"))
    assert.matches(
      [[a\_b \_c\_ {*}d{*} & {[}e]\textless{}f\textgreater{}\textbar{}  \\
\hline
$-$1.5 $\pm$ 2 & \textbackslash{}50\% \& \$\#\{\textasciitilde{}\textasciicircum{}\} \\]],
      tabular.latex(cells),
      1,
      true
    )
  end)
end)
