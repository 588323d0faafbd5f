-- What needs no Python of Gymnasium's envs. tests/python has the rest.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"

local function make_with(script)
  local python = support.file("python", "#!/bin/sh\n" .. script)
  support.shell("chmod +x " .. support.quoted(python))
  return sojourn.envs.make("gym:Mine-v0", { python = python })
end

describe("a Gymnasium env", function()
  it("says why its Python does not start", function()
    support.fails("cannot run /no/python; name the Python", sojourn.envs.make, "gym:Mine-v0", { python = "/no/python" })
    support.fails("has no Gymnasium", make_with, "exit 90")
    support.fails("ended with the status 3", make_with, "printf abc >&3; exit 3")
    support.fails("cannot open gone.py", sojourn.envs.make, "gone.py")
  end)

  it("never runs a program from a run folder", function()
    local run = support.train("ppo", { env = "bandit", iterations = 0, ["eval.episodes"] = 1 })
    files.write(run:file "python", "")
    support.fails("is stored in a run folder", sojourn.envs.make, "gym:Mine-v0", { python = run:file "python" })
  end)
end)

describe("a step that returns truncated", function()
  it("ends the episode as a time limit does", function()
    local Cut = sojourn.envs.define { name = "cut" }
    function Cut:spaces() return { observation = 1, actions = 2 } end
    function Cut:observe() return { 0 } end
    function Cut:step(action) return 1, action == 2 and "truncated" end
    local env = sojourn.envs.make(Cut, { copies = 2 })
    env:reset()
    local _, _, terminated, truncated, info = env:step { 1, 2 }
    assert.same({ { false, false }, { false, true }, 1 }, { terminated:totable(), truncated:totable(), #info.episodes })
  end)
end)
