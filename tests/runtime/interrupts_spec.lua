local sojourn = require "sojourn"
local support = require "tests.support"

--- PPO that sends itself a signal in one iteration, the first time that it gets there.
local SIGNALLING = [[
  local sojourn = require "sojourn"
  local PPO = sojourn.run.find "ppo"
  local Signalling = sojourn.run.define { name = "signalling", extends = PPO }
  function Signalling:iterate(iteration)
    local row, signal = PPO.iterate(self, iteration), os.getenv("SIGNAL")
    if signal and iteration == 3 then
      io.popen(("kill -%s %d"):format(signal, sojourn.system.process_id())):close()
      while os.getenv("STUCK") do end
    end
    return row
  end
  return Signalling
]]

local OPTIONS = "env=memory copies=4 rollout_steps=7 hidden=[4] iterations=6 checkpoint_every=2"
  .. " validate_every=2 eval.episodes=10 out=run"

describe("a run", function()
  local script, unbroken
  lazy_setup(function()
    script = support.file("signalling.lua", SIGNALLING)
    unbroken = sojourn.run.open(support.shell(("sojourn run %s %s"):format(script, OPTIONS)).folder .. "/run")
  end)

  for _, case in ipairs {
    { "SIGNAL=INT", status = 130, from = "3" },
    { "SIGNAL=TERM", status = 130, from = "3" },
    { "SIGNAL=INT STUCK=1", status = 130, from = "2" },
    { "SIGNAL=KILL", status = 137, from = "2" },
  } do
    it(("that meets %s resumes to the bits of an unbroken one"):format(case[1]), function()
      local stopped = support.shell(("%s sojourn run %s %s; exit $?"):format(case[1], script, OPTIONS))
      assert.equal(case.status, stopped.status, stopped.stderr)
      assert.matches(
        "going on from iteration " .. case.from,
        support.shell("sojourn resume run", stopped.folder).stderr
      )
      support.same_run(unbroken, sojourn.run.open(stopped.folder .. "/run"))
    end)
  end
end)

describe("Ctrl-C", function()
  local function interrupted(body)
    return support.command {
      "-e",
      [[local sojourn = require "sojourn"
        local function soon() os.execute(("(sleep 0.1; kill -INT %d) &"):format(sojourn.system.process_id())) end]]
        .. "\n"
        .. body,
    }
  end

  it("stops a Lua loop, also in a coroutine", function()
    assert.equal(130, interrupted("soon() while true do end").status)
    assert.equal(130, interrupted("soon() coroutine.wrap(function() while true do end end)()").status)
  end)

  it("is safe after a coroutine that ran another as it was closed, and stops a __close that loops", function()
    local closing = [[
      local closed = coroutine.create(function()
        local _ <close> = setmetatable({}, { __close = function() coroutine.wrap(function() end)() %s end })
        coroutine.yield()
      end)
      coroutine.resume(closed) assert(coroutine.close(closed)) closed = nil collectgarbage()
      local kept = {}
      for index = 1, 2000 do kept[index] = ("x"):rep(177) .. 100000 + index end
      %s]]
    local loop = "soon() while true do end"
    assert.equal(130, interrupted(closing:format("", loop)).status)
    assert.equal(130, interrupted(closing:format(loop, "")).status)
  end)

  it("stops a C loop that would take an hour, and leaves its objects usable", function()
    local outcome = interrupted [[
      local width, layers = 256, {}
      for index = 1, 31 do layers[index] = width end
      local network = sojourn.nn.MLP { inputs = 1, hidden = layers, outputs = 1, dtype = "float64", rng = 1 }
      local input = sojourn.tensor.zeros({ 2e7, 1 }, "float64")
      soon()
      print(select(2, pcall(sojourn.tensor.no_grad, network, input)), network({ { 0 } }):numel())]]
    assert.equal("interrupted\t1\n", outcome.stdout)
  end)
end)
