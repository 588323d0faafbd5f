-- What every registered env must do. A new one is picked up by itself.
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl = sojourn.envs, sojourn.rl

local shipped = scripts.shipped("^sojourn%.envs%.([%w_]+)%.env$", "^sojourn%.envs%.diagnostic%.([%w_]+)$")

local function trace(env, steps)
  local policy, parts = rl.random_policy(env.spaces, 5), {}
  local observation, info = env:observe()
  for step = 1, steps do
    local reward, _
    observation, reward, _, _, info = env:step(policy:act(observation, info))
    parts[step] = observation:tobytes() .. reward:tobytes()
  end
  return table.concat(parts)
end

for _, name in ipairs(tables.sorted_keys(shipped)) do
  describe("the env " .. name, function()
    it("passes envs.check", function() assert(envs.check(name)) end)

    it("gives tensors of the shapes that it declares", function()
      local env = envs.make(name, { copies = 3 })
      local observation, info = env:reset()
      assert.same(tables.join({ env.rows }, env.spaces.observation), observation.shape)
      assert.same(env.spaces.masked and { env.rows, env.spaces.actions } or nil, info.mask and info.mask.shape)
      local _, reward, terminated, truncated = env:step(rl.random_policy(env.spaces):act(observation, info))
      assert.same({ { env.rows }, { env.rows }, { env.rows } }, { reward.shape, terminated.shape, truncated.shape })
    end)

    it("goes on the same from a state that another env is put in", function()
      local env, other = envs.make(name, { copies = 2 }), envs.make(name, { copies = 2 })
      env:reset()
      trace(env, 7)
      other:set_state(env:get_state())
      assert.equal(trace(env, 30), trace(other, 30))
    end)

    it("draws a state as text", function()
      local env = envs.make(name, { copies = 2 })
      env:reset()
      assert.truthy(utf8.len(env:render(2)))
    end)

    it("refuses an unknown option, and an action out of range", function()
      support.fails("unknown option", envs.make, name, { no_such_option = 1 })
      local env = envs.make(name)
      local actions = rl.random_policy(env.spaces):act(env:reset())
      support.fails("action", env.step, env, env.spaces.low and actions * (0 / 0) or actions + env.spaces.actions + 1)
    end)
  end)
end

describe("a built-in simulator", function()
  it("is refused without what its side in Lua prepares", function()
    local native = require "sojourn.envs.compiled.native"
    local options = envs.make("loadbalance").options
    support.fails("envs.make alone", native.simulator, (native.find "loadbalance"), options)
  end)
end)
