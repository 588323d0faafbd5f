-- Apart from the other tests of shared-out envs, since ThreadSanitizer holds a signal back while Lua computes.
local support = require "tests.support"

describe("an env that is shared out", function()
  it("is stopped by Ctrl-C in the midst of a step", function()
    local script = support.file(
      "play.lua",
      [[
local sojourn, sharing = require "sojourn", require "sojourn.envs.sharing"
sharing.paying_part, sharing.steps_before_first = math.huge, 0
sojourn.system.threads(2)
local Stuck = sojourn.envs.define { name = "stuck" }
function Stuck:spaces() return { observation = 1, actions = 2 } end
function Stuck:observe() return 0 end
function Stuck:step()
  self.age = (self.age or 0) + 1
  while self.age == 400 do end
  return 0, false
end
local env = sojourn.envs.make(Stuck, { copies = 64 })
sojourn.rl.Collector(env, env:baseline "random"):collect(1000, function()
  if env.total_steps ~= 64 * 399 then return end
  assert(env:cores() == 2)
  os.execute("(sleep 0.3; kill -INT $PPID) &")
end)]]
    )
    assert.equal(130, support.command({ script }).status)
  end)
end)
