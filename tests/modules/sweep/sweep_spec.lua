local files = require "sojourn.core.files"
local folder = require "sojourn.folder.sweep"
local job = require "sojourn.sweep.job"
local plan = require "sojourn.sweep.plan"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

-- Its cost is (rate - 2)² + seed / 10. Files in `traps` make it fail, crash or wait, and it notes each iteration there.
local TOY = [[
local Toy = require("sojourn").run.define {
  name = "toy",
  options = {
    rate = 1.5, traps = "", jobs = 1, iterations = 3,
    { "label", "a", "string" }, { "sizes", { 4 }, "Count[]" }, { "width", 1, "Count" },
  },
  metric = { name = "cost", direction = "lower" },
}
function Toy:setup() self.total = 0 end
function Toy:iterate(iteration)
  local traps, rate = self.options.traps, self.options.rate
  local function set(name) return traps ~= "" and iteration == 2 and io.open(("%s/%s-%g"):format(traps, name, rate)) end
  if traps ~= "" then io.open(traps .. "/calls", "a"):write(("%g:%d "):format(rate, iteration)):close() end
  if traps ~= "" then io.open(("%s/rank-%s"):format(traps, os.getenv("OMPI_COMM_WORLD_RANK")), "w"):close() end
  if set "fail" then error("<diverged>") end
  if set "crash" then os.execute("kill -KILL $PPID") end
  while set "wait" and not require("sojourn").system.received_signal() do os.execute("sleep 0.02") end
  self.total = self.total + self.rng:uniform()
  return { cost = self.total }
end
function Toy:score(scores)
  scores:add_exact("learned", "learned", "cost", (self.options.rate - 2) ^ 2 + self.options.seed / 10)
  scores:add_exact("learned", "learned", "total", self.total)
  scores:add_exact("rule", "baseline", "cost", 3)
end
return Toy
]]

describe("a sweep's plan", function()
  local toy = sojourn.run.find(support.file("toy.lua", TOY))
  local function values(key, given, search)
    return tables.pluck(plan.runs(toy, { [key] = given }, tables.merge({ search_seed = 1 }, search)), key)
  end

  it("reads lists and ranges", function()
    assert.same({ 1, 2, 3, 7 }, values("seed", "1..3,7"))
    assert.same({ -0.3, -0.2, -0.1, 0, 0.1 }, values("rate", "-0.3..0.1:0.1"))
    assert.same({ 1e-4, 1e-3, 1e-2 }, values("rate", "1e-4..1e-2:x10"))
    assert.same({ { 32 }, { 64, 64 } }, values("sizes", "[32],[64,64]"))
    assert.same({ "a,b", "../c" }, values("label", "a\\,b,../c"))
    assert.same({ 1, 2.5 }, values("rate", { 1, 2.5 }))
    assert.same({ { 8, 8 } }, values("sizes", { 8, 8 }))
    assert.same({ { 8 }, { 8, 8 } }, values("sizes", { { 8 }, { 8, 8 } }))
  end)

  it("crosses the options, with the seed slowest", function()
    local runs = plan.runs(toy, { seed = "1,2", rate = "1,2", label = "x,y" }, {})
    local words = tables.map(runs, function(run) return run.seed .. run.label .. run.rate end)
    assert.same({ "1x1", "1y1", "1x2", "1y2", "2x1", "2y1", "2x2", "2y2" }, words)
  end)

  it("draws evenly, or evenly in the logarithm", function()
    local even, logs =
      values("rate", "uniform:1..3", { trials = 1000 }), values("rate", "log_uniform:1e-4..1", { trials = 1000 })
    logs = tables.map(logs, function(rate) return math.log(rate, 10) end)
    for _, share in ipairs { 0, 0.25, 0.5, 0.75, 1 } do
      assert.near(1 + 2 * share, sojourn.stats.quantile(even, share), 0.1)
      assert.near(4 * share - 4, sojourn.stats.quantile(logs, share), 0.2)
    end
    assert.same({ even[1], even[2] }, values("rate", "uniform:1..3", { trials = 2 }))
    assert.not_same({ even[1] }, values("rate", "uniform:1..3", { trials = 1, search_seed = 2 }))
    for _, drawn in ipairs { "uniform:1..3", "log_uniform:1..3", "choice:1..3" } do
      local widths = values("width", drawn, { trials = 40 })
      table.sort(widths)
      assert.same({ 1, 2, 3 }, widths)
    end
  end)

  it("is refused as a whole, before any folder is made", function()
    for words, problem in pairs {
      ["rat=1,2"] = "did you mean rate?",
      ["width=1,0"] = "width must be an integer of at least 1, got 0",
      ["rate=0.1..0.5"] = "a range goes upwards",
      ["seed=3..1"] = "a range goes upwards",
      ["seed=1..1000 rate=1..1000"] = "over 100000 runs",
      ["sizes=64,64"] = "a list as one value is written [64,64]",
      ["jobs=100,1000"] = "the option jobs of toy is run.jobs here",
      ["rate=uniform:0..1"] = "trials=N",
      ["rate=log_uniform:0..1 trials=2"] = "0 < LOW < HIGH",
      ["rate=1,2 trials=2"] = "there are none",
      ["rate=1,2 reference=rate=3"] = "choose among: rate=1; rate=2",
    } do
      local outcome = support.shell(("sojourn sweep %s %s"):format(toy.declaration.path, words))
      assert.matches(problem, outcome.stderr, 1, true)
      assert.same({ 2, {} }, { outcome.status, files.list(outcome.folder) })
    end
    support.fails("must be in a Lua file", sojourn.run.sweep, sojourn.run.define { name = "homeless" })
  end)
end)

describe("a sweep", function()
  local home, script
  local function sweep(words) return support.shell("sojourn sweep toy.lua traps=$PWD " .. words, home) end
  local function calls()
    local noted = files.kind(home .. "/calls") and files.read(home .. "/calls") or ""
    os.remove(home .. "/calls")
    return noted
  end

  before_each(function()
    script = support.file("toy.lua", TOY)
    home = files.split(script)
  end)

  it("summarises its runs, and trains the winner again on fresh seeds", function()
    local done = sojourn.run.sweep(
      script,
      { seed = "1..2", rate = { 1, 2 }, ["run.jobs"] = 5, out = home .. "/out", quiet = true }
    )
    assert.same({ rate = 2, jobs = 5 }, done.winner)
    local rows, columns = sojourn.csv.read(home .. "/out/summary.csv")
    assert.equal("run rate seed metric value low high n status baseline baseline_value", table.concat(columns, " "))
    assert.equal(8, #rows)
    local costs = tables.filter(rows, function(row) return row.metric == "cost" end)
    assert.same({ 1.1, 0.1, 1.2, 0.2 }, tables.pluck(costs, "value"))
    assert.same({ "rule", 3 }, { costs[1].baseline, costs[1].baseline_value })
    assert.same({ 3, 3, 4, 4, 5, 5 }, tables.pluck(sojourn.csv.read(home .. "/out/fresh/summary.csv"), "seed"))
    assert.matches("The best is rate=2, with cost 0.15 ± 0.64 over 2 seeds.", done:verdict(), 1, true)
    assert.matches("the winner has cost 0.40 ± 0.25 over 3 fresh seeds", done:verdict(), 1, true)
    assert.matches("learning beats the best baseline, rule (3)", done:verdict(), 1, true)
    assert.equal(done:verdict(), sojourn.run.open_sweep(done.path):verdict())
  end)

  it("gives each run the bits that it has alone, whatever jobs is", function()
    local options = { env = "bandit", copies = 2, rollout_steps = 4, iterations = 2, ["eval.episodes"] = 10 }
    local swept =
      sojourn.run.sweep("ppo", tables.merge(options, { seed = "1..3", jobs = 2, out = support.folder(), quiet = true }))
    assert.is_nil(swept.fresh)
    support.same_run(
      support.train("ppo", tables.merge(options, { seed = 3 })),
      sojourn.run.open(swept.path .. "/runs/3")
    )
  end)

  it("reports runs that fail or crash, finishes the others, and tries only those again", function()
    files.write(home .. "/fail-2", "")
    files.write(home .. "/crash-3", "")
    local outcome = sweep("rate=1..4 fresh_seeds=0")
    assert.equal(1, outcome.status)
    assert.matches("runs/2 %(rate=2%): error: [^\n]*toy.lua:%d+: <diverged>", outcome.stdout)
    assert.matches("runs/3 (rate=3): error: its process died: Killed", outcome.stdout, 1, true)
    assert.matches("2 finished, 2 failed.*The best is rate=1,", outcome.stdout)
    local path = home .. "/runs/1-toy-sweep"
    assert.same(
      { "exact", "exact", "failed", "failed", "exact", "exact" },
      tables.pluck(sojourn.csv.read(path .. "/summary.csv"), "status")
    )
    assert.matches("&lt;diverged&gt;", files.read(path .. "/report.html"), 1, true)

    os.remove(home .. "/fail-2")
    os.remove(home .. "/crash-3")
    calls()
    outcome = sweep("rate=1..4 fresh_seeds=0 jobs=1")
    assert.same({ 0, "2:2 2:3 3:2 3:3 " }, { outcome.status, calls() })
    assert.matches("The best is rate=2,.*sweep folder: runs/1%-toy%-sweep\n", outcome.stdout)
  end)

  it("stops its runs when it is stopped, reports while it runs, and goes on to the same end", function()
    files.write(home .. "/wait-2", "")
    local outcome = support.shell(
      [[sojourn sweep toy.lua traps=$PWD rate=1..3 jobs=1 fresh_seeds=0 out=stopped &
      until grep -qs 2:2 calls; do sleep 0.01; done
      sojourn report stopped; sojourn resume stopped
      kill -TERM $!; wait $!]],
      home
    )
    assert.equal(130, outcome.status)
    assert.matches("1 finished, 0 failed and 2 are still to do", outcome.stdout, 1, true)
    assert.matches("stopped is being written by another process.*to go on: sojourn resume stopped", outcome.stderr)
    os.remove(home .. "/wait-2")
    calls()
    assert.same({ 0, "2:3 3:1 3:2 3:3 " }, { support.command({ "resume", "stopped", "jobs=1" }, home).status, calls() })
    sweep("rate=1..3 fresh_seeds=0 out=unbroken")
    assert.equal(
      files.read(home .. "/unbroken/summary.csv"),
      (files.read(home .. "/stopped/summary.csv"):gsub("stopped/", "unbroken/"))
    )
  end)

  it("writes its summary even if the runs cannot be ranked", function()
    assert.matches(
      "not ranked: no run has the metric .cots.; did you mean cost%?",
      sweep("metric=cots out=mine").stdout
    )
    assert.equal(2, #sojourn.csv.read(home .. "/mine/summary.csv"))
  end)

  it("takes more seeds, and never mixes in other options or a changed script", function()
    sweep("seed=1..2 out=mine")
    calls()
    assert.same({ 0, "1.5:1 1.5:2 1.5:3 " }, { sweep("seed=1..3 out=mine").status, calls() })
    assert.matches("mine holds another sweep", sweep("seed=1..3 rate=2 out=mine").stderr)
    sweep("seed=1")
    files.append(script, "-- changed\n")
    assert.matches("toy.lua has changed since", sweep("seed=1..3 out=mine").stderr)
    assert.matches("runs/2%-toy%-sweep", sweep("seed=1").stdout)
  end)

  it("hands its runs to the ranks under mpirun, with the same outcome", function()
    files.write(home .. "/fail-3", "")
    local words = "rate=1..3 seed=1..2 fresh_seeds=2 quiet=true out="
    local alone = sweep(words .. "alone")
    local ranked = support.shell(support.mpirun(3) .. "sojourn sweep toy.lua traps=$PWD " .. words .. "ranked", home)
    assert.same({ 1, alone.stdout }, { ranked.status, (ranked.stdout:gsub("ranked", "alone")) })
    for _, name in ipairs { "/summary.csv", "/fresh/summary.csv" } do
      assert.equal(
        files.read(home .. "/alone" .. name),
        (files.read(home .. "/ranked" .. name):gsub("ranked", "alone"))
      )
    end
    assert(files.kind(home .. "/rank-0") and (files.kind(home .. "/rank-1") or files.kind(home .. "/rank-2")))

    os.remove(home .. "/fail-3")
    calls()
    assert.equal(0, support.shell(support.mpirun(2) .. "sojourn resume ranked jobs=2", home).status)
    assert.equal(#"3:2 3:3 3:2 3:3 ", #calls())
  end)

  it("waits for a run that a killed sweep's process is still saving", function()
    sweep("rate=1 fresh_seeds=0 out=killed")
    os.remove(home .. "/killed/logs/1.outcome")
    local outcome = support.shell(
      [[flock --close killed/runs/1 sh -c '(sojourn resume killed; touch ended) & sleep 0.3'
      until [ -e ended ]; do sleep 0.01; done]],
      home
    )
    assert.equal("finished\n", files.read(home .. "/killed/logs/1.outcome"), outcome.stderr)
  end)

  it("has jobs that any process can do, even after a kill before the first iteration", function()
    local planned = { experiment = script, runs = plan.runs(sojourn.run.find(script), { rate = "2" }, {}) }
    local task = folder.jobs(home, planned)[1]
    files.make_folder(home .. "/logs")
    files.make_folder(task.out)
    files.write(task.out .. "/config.json.1.partial", "{")
    assert.equal("unfinished", folder.state_of(task))
    assert.equal(0, support.command({ "-e", job.code(task, 1) }).status)
    assert.equal("finished", folder.state_of(task))
    assert.equal(0.1, support.result(sojourn.run.open(task.out), "learned", "cost").value)
  end)
end)
