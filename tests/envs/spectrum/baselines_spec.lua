local reference = require "tests.envs.spectrum.reference"
local sojourn = require "sojourn"
local spectrum = require "sojourn.envs.spectrum"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl = sojourn.envs, sojourn.rl

local function figures_of(name, options, episodes)
  local env = envs.make("spectrum", tables.merge(options, { copies = episodes }))
  return rl.figures(rl.evaluate(env, env:baseline(name), { episodes = episodes }))
end

--- Within twice the 95% interval, which is about four standard errors.
local function assert_mean(expected, samples, slack)
  local estimate = sojourn.stats.student(samples)
  assert.near(expected, estimate.value, estimate.high - estimate.low + (slack or 1e-9))
end

describe("the spectrum baselines", function()
  for _, row in ipairs(reference.rows("baselines")) do
    it(("match the reference for %d users on %d channels"):format(row.N, row.K), function()
      local episodes = math.max(10, 600 // (row.N * row.K))
      local function play(name, slots)
        return figures_of(name, { users = row.N, channels = row.K, slots = slots }, episodes)
      end
      for _, name in ipairs { "aloha", "random" } do
        local figures = play(name, 20)
        for _, metric in ipairs { "throughput", "collision", "idle" } do
          assert_mean(row[name .. "_" .. metric], figures[metric])
        end
      end
      assert_mean(row.tdma_throughput, play("tdma", 5).throughput)
      assert_mean(row.winstay_T20, play("win_stay", 20).throughput)
      assert_mean(row.winstay_T75, play("win_stay", 75).throughput)
      assert_mean(row.backoff_T75_mc, play("backoff", 75).throughput, 0.002) -- itself a rounded simulation

      local env = envs.make("spectrum", { users = row.N, channels = row.K })
      support.near(1 - row.aloha_p, env:baseline("aloha"):probabilities(env:reset())[1][1], 1e-6)
    end)
  end

  it("settle under win_stay as the closed form says", function()
    local env = envs.make("spectrum", { slots = 4, copies = 4000 })
    for slot, share in ipairs(spectrum.throughput_by_slot(env, env:baseline("win_stay"), 4000)) do
      assert.near(1 - (5 / 9) ^ slot, share, 0.025)
    end
  end)

  it("hand the channels round under tdma", function()
    local env = envs.make("spectrum", { channels = 2, slots = 3 })
    local actions = rl.Collector(env, env:baseline("tdma")):collect(3).actions
    assert.same({ { 2, 3, 1 }, { 3, 1, 2 }, { 1, 2, 3 } }, actions:totable())
  end)

  it("use each episode's own number of users", function()
    local options = { min_users = 1, max_users = 4, slots = 12 }
    assert_mean((1 + 1 / 2 + 4 / 9 + 27 / 64) / 4, figures_of("aloha", options, 2000).throughput)
    local scheduled = figures_of("tdma", options, 20)
    assert_mean(1, scheduled.throughput)
    assert_mean(1, scheduled.jain)
  end)

  it("leave win_stay out where users cannot sense", function()
    local function names(mode) return tables.pluck(envs.make("spectrum", { mode = mode }):baselines(), "name") end
    assert.same({ "aloha", "backoff", "framed", "framed_blind", "random", "tdma", "win_stay" }, names("sense"))
    assert.same({ "aloha", "backoff", "framed", "framed_blind", "random", "tdma" }, names("ack"))
  end)

  it("settle in frames as the closed forms say", function()
    -- Two users pick the same of two places with the chance 1/2, so frame k carries 1 - 2^-k of what it could.
    for _, options in ipairs { { users = 2, slots = 8, mode = "ack" }, { users = 2, channels = 2, slots = 4 } } do
      assert_mean(1 - (1 / 2 + 1 / 4 + 1 / 8 + 1 / 16) / 4, figures_of("framed", options, 3000).throughput)
    end
    -- Of three users, all get through in the first frame with the chance 6/27, and one with 18/27. In the second, the
    -- other two then pick among the two free places if they can sense, and else among all three.
    local first = (6 * 3 + 18) / 27
    local function over_two_frames(after_one) return (first + (6 * 3 + 18 * after_one + 3 * first) / 27) / 6 end
    assert_mean(over_two_frames(2), figures_of("framed", { slots = 6 }, 6000).throughput)
    assert_mean(over_two_frames(first), figures_of("framed", { slots = 6, mode = "ack" }, 6000).throughput)
  end)

  it("fit the frame to the users unless they are blind", function()
    local env = envs.make("spectrum", { min_users = 1, max_users = 4, slots = 400, copies = 32 })
    local function throughput(name, parameters)
      return rl.figures(rl.evaluate(env, env:baseline(name, parameters), { episodes = 32 })).throughput
    end
    assert.is_true(math.min(table.unpack(throughput("framed", { spare = 0 }))) > 0.9)
    local blind = throughput("framed_blind", { frame = 4 })
    assert.equal(0.25, math.min(table.unpack(blind)))
  end)
end)
