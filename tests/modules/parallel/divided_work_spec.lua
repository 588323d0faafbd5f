-- Work in C that is divided among threads gives the bits that one thread does.
local native = require "sojourn.envs.native"
local sojourn = require "sojourn"
local support = require "tests.support"
local system, tensor = sojourn.system, sojourn.tensor

describe("three threads give what one does", function()
  local threads = system.threads()
  after_each(function()
    system.threads(threads)
    native.divide_above()
  end)

  local function compare(compute)
    system.threads(1)
    local expected = compute()
    system.threads(3)
    assert.is_true(expected:equal(compute()))
  end

  for name, options in pairs {
    cartpole = {},
    pendulum = {},
    loadbalance = { episode_jobs = 30 },
    migration = { slots = 10, observation = "full" },
    queueing = {},
    service = { preset = "sixclass_2", max_time = 30 },
    spectrum = { min_users = 2, max_users = 4, slots = 10 },
  } do
    it("in the steps of " .. name, function()
      native.divide_above(0)
      options.copies = 20
      compare(function()
        local env = sojourn.envs.make(name, options)
        local rollout = sojourn.rl.Collector(env, env:baseline "random"):collect(100)
        return tensor.cat { rollout.next_observations:flatten():to("float64"), rollout.rewards:flatten() }
      end)
    end)
  end

  for objective, limit in pairs { ["return"] = 20, average = 1000 } do
    it("in a solve for the " .. objective, function()
      local path = support.file(
        "walk.lua",
        ([[
local Walk = require("sojourn").envs.define { name = "walk", objective = %q }
function Walk:spaces() return { observation = 1, actions = 2, max_steps = %d } end
function Walk:reset() self.place = self.rng:integer(800) end
function Walk:observe() return { self.place } end
function Walk:step(action)
  self.place = (self.place * action + self.rng:integer(90)) %% 800 + 1
  return math.sin(self.place / 50), false
end
return Walk]]):format(objective, limit)
      )
      compare(function() return tensor.new(assert(sojourn.mdp.solve(sojourn.envs.make(path))).value, "float64") end)
    end)
  end
end)
