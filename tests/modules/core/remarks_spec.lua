local remarks = require "sojourn.core.remarks"
local sojourn = require "sojourn"
local support = require "tests.support"

describe("remarks", function()
  it("reach each listener once, until it is closed", function()
    local outer <close> = remarks.listen()
    local inner = remarks.listen()
    do
      local _ <close> = inner
      remarks.add("Column %d is unused.", 3)
      remarks.add("Column %d is unused.", 3)
    end
    remarks.add("Later.")
    assert.same({ "Column 3 is unused." }, inner)
    assert.same({ "Column 3 is unused.", "Later." }, outer)
  end)

  it("of an env go into the notes of its run", function()
    local Talkative = sojourn.envs.define { name = "talkative" }
    function Talkative.setup() remarks.add("The file has a spare column.") end
    function Talkative.spaces() return { observation = 1, actions = 2, max_steps = 2 } end
    function Talkative.observe() return { 0 } end
    function Talkative.step() return 1, false end
    local run = sojourn.run.baselines("ppo", { env = "talkative", out = support.folder() .. "/run", quiet = true })
    assert.equal("The file has a spare column.", run:notes()[1])
  end)
end)
