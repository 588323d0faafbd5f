-- The code on the manual's pages runs as it stands.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local BRIEFLY = { iterations = 2, copies = 4, rollout_steps = 8, validation_episodes = 2, ["eval.episodes"] = 4 }

--- A page's blocks of Lua, as one file's text.
local function code_of(page)
  local blocks = {}
  for block in files.read(page):gmatch("```lua\n(.-)```") do
    blocks[#blocks + 1] = block
  end
  return table.concat(blocks)
end

describe("the page", function()
  it("on extending gives an agent that trains and exports", function()
    local script = support.file("gated.lua", code_of("docs/extending.md"))
    local run = support.train(script, BRIEFLY)
    assert.truthy(run:policy():state_dict()["network.0.layer.weight"])
    assert.equal(0, support.command({ "export", run.path, "script=" .. script }).status)
  end)

  it("on extending gives a policy that draws among the two best legal actions", function()
    local Cautious = load((code_of("docs/extending.md"):gsub("return Gated", "return Cautious")))()
    local policy = Cautious { network = sojourn.nn.Activation { name = "log" }, rng = 1 }
    local info = { mask = sojourn.tensor.new({ { true, true, true, false } }, "bool") }
    support.near({ { 0, 0.4, 0.6, 0 } }, policy:probabilities(sojourn.tensor.new { { 1, 2, 3, 4 } }, info), 1e-6)
  end)

  it("on figures draws its charts, and reads back what it has written", function()
    local outcome = support.command { support.file("figures.lua", code_of("docs/figures.md")) }
    assert.equal(0, outcome.status, outcome.stderr)
    assert.matches("^0.7\n0.6", outcome.stdout)
    assert.matches("^%%PDF", files.read(outcome.folder .. "/cost.pdf"))
  end)

  it("on tasks gives a schedule that scores both of them", function()
    local run = support.train(support.file("rush.lua", code_of("docs/tasks.md")), BRIEFLY)
    assert.same({ "light", "heavy", "light", "heavy" }, tables.pluck(sojourn.csv.read(run:file "tasks.csv"), "task"))
  end)

  it("on recorded inputs gives an env that plays each day once", function()
    local days = support.file("sales.csv", "day,demand\na,1\na,3\nb,0\n")
    local kiosk = support.file("kiosk.lua", code_of("docs/recorded.md"))
    local env = sojourn.envs.make(kiosk, { days = days, input_part = "whole", copies = 2 })
    env:reset()
    support.near({ 0, -2 }, (select(2, env:step { 2, 2 })), 0)
  end)
end)
