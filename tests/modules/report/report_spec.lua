local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"

local TINY = { env = "bandit", copies = 2, rollout_steps = 4, iterations = 3, ["eval.episodes"] = 20 }

local function page_of(run)
  run:report()
  return files.read(run:file("report.html"))
end

describe("a run's report", function()
  it("starts with the verdict, holds its plots and needs no network", function()
    local run = support.train("ppo", TINY)
    local page = page_of(run)
    assert.matches('</h1>\n<div class="verdict"><p>[^<]*the best baseline.*<table>.*Test scores.*Learning curve', page)
    assert.is_nil(page:gsub('xmlns="[^"]*"', ""):find("http") or page:find("src=") or page:find("href"))
    for _, name in ipairs { "actions", "learning", "results" } do
      assert.equal("file", files.kind(run:file("plots/" .. name .. ".svg")))
      assert.equal("file", files.kind(run:file("plots/" .. name .. ".csv")))
    end
  end)

  it("is drawn while the run trains, even with a line half written", function()
    local run = support.train("ppo", TINY)
    os.remove(run:file("results.csv"))
    files.write(run:file("metrics.csv"), "iteration,total_steps,return\n1,8,0.25\n2,16,0.5\n3,2")
    run:hold()
    assert.equal(0, support.command({ "report", run.path }).status)
    run:close()
    local page = files.read(run:file("report.html"))
    assert.matches("at iteration 2 of 3. It is scored when it ends.*in training is 0.5.*Learning curve", page)
  end)

  it("gives a curve that falls a long way a logarithmic axis", function()
    local run <close> = sojourn.run.create { name = "falling", out = support.folder() }
    for iteration = 1, 50 do
      run:log { cost = 1 + 1000 / iteration ^ 3 }
    end
    local scores = sojourn.run.Scoreboard { name = "cost", direction = "lower" }
    scores:add_exact("learned", "learned", "cost", 1)
    run:record(scores)
    assert.matches(">1</text>.*>10</text>.*>100</text>.*>1000</text>", page_of(run):match("Learning curve.*"))
  end)

  it("keeps a user's text as text, and takes only plain pictures", function()
    local name = '<i a="1">&'
    local run <close> = sojourn.run.create { name = name, out = support.folder(), options = { [name] = name } }
    local scores = sojourn.run.Scoreboard { name = name, unit = name, direction = "lower" }
    scores:add_exact("learned", "learned", name, -1)
    scores:add_exact(name, "baseline", name, -2)
    scores:note("%s", name)
    run:record(scores)
    run:plot("mine", sojourn.plot.lines { y = { 1, 2 }, y_label = "kept (jobs)" })
    for number, picture in ipairs {
      "<svg><script>dropped</script></svg>",
      '<svg onload="dropped"></svg>',
      '<svg><rect fill="url(dropped)"/></svg>',
      '<svg style="dropped"></svg>',
    } do
      files.write(run:file(("plots/%d.svg"):format(number)), picture)
    end
    local page = page_of(run)
    assert.is_nil(page:find("<i ") or page:find("dropped"))
    assert.matches("&lt;i a=&quot;1&quot;&gt;&amp;.*<td>%-1</td>.*kept %(jobs%)", page)
  end)
end)
