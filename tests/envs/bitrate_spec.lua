local sojourn = require "sojourn"
local support = require "tests.support"
local envs, rl = sojourn.envs, sojourn.rl

--- Chunks of 0.95 and 3.8 Mbit, so that at 1 Mbit/s they take 1 s and 4 s.
local function video(chunks) return support.file("video.csv", "250,1000\n" .. ("118750,475000\n"):rep(chunks)) end

local function player(trace, chunks)
  local traces = support.file("trace.txt", trace)
  return envs.make("bitrate", { test_traces = traces, video = video(chunks), purpose = "test" })
end

local function seen(env, name)
  local observation = env:observe()
  return env:label(observation)[1][name]
end

describe("bitrate", function()
  it("fetches, stalls and scores as worked out by hand", function()
    -- The first chunk takes 4 s. The second takes 1 s at 1 Mbit/s and 6 s at 0.5, and the third 1 s more at 0.5 and,
    -- once the trace has gone round, 0.5 s at 1.
    local env = player("0 9\n5 1\n12 0.5\n", 3)
    env:reset()
    support.near(4, seen(env, "buffer"))
    support.near(1 - 4.3 * (7.08 - 4), select(2, env:step { 2 })[1])
    support.near(3.8 / 7.08, seen(env, "throughput_1"), 1e-6)
    local _, reward, terminated, _, info = env:step { 1 }
    support.near(0.25 - 0.75, reward[1])
    assert.is_true(terminated[1])
    support.near((1 - 4.3 * 3.08 - 0.5) / 2, info.episodes[1].metrics.qoe)
    support.near(4 - 1.58 + 4, info.final_observation[1][1], 1e-6)
  end)

  it("waits in steps of half a second while its buffer is full", function()
    local env = player("0 100\n1000 100\n", 30)
    env:reset()
    for _ = 1, 20 do
      env:step { 1 }
    end
    assert.is_true(seen(env, "buffer") > 59.5 and seen(env, "buffer") <= 60)
  end)

  it("has robust_mpc take the first step of the best plan", function()
    local env = envs.make("bitrate", { copies = 6 })
    local rule, bitrates = env:baseline("robust_mpc"), { 0.3, 0.75, 1.2, 1.85, 2.85, 4.3 }
    local observation = env:reset()
    local function sizes_at(chunk) -- as a copy that is put there sees them
      local probe = env:remake { copies = 1 }
      local row = probe:label((probe:set_state { fetched = chunk - 1, forecast = 1 }))[1]
      return {
        row.next_delay_1,
        row.next_delay_2,
        row.next_delay_3,
        row.next_delay_4,
        row.next_delay_5,
        row.next_delay_6,
      }
    end
    local sizes = {}
    for chunk = 2, 14 do
      sizes[chunk] = sizes_at(chunk)
    end
    local function value(chunk, level, last, buffer, throughput, left)
      local spare, best = buffer - sizes[chunk][level] / throughput, left > 1 and -math.huge or 0
      for following = 1, left > 1 and 6 or 0 do
        best = math.max(best, value(chunk + 1, following, level, math.max(spare, 0) + 4, throughput, left - 1))
      end
      return bitrates[level] + 4.3 * math.min(spare, 0) - math.abs(bitrates[level] - bitrates[last]) + best
    end
    for chunk = 2, 10 do
      local actions = rule:act(observation)
      for copy, state in ipairs(env.script) do
        local throughput, values = state.forecast / (1 + state.worst_error), {}
        for level = 1, 6 do
          values[level] = value(chunk, level, state.level, state.buffer, throughput, 5)
        end
        assert.near(math.max(table.unpack(values)), values[actions[copy]], 1e-3)
      end
      observation = env:step(actions)
    end
  end)

  it("has buffer and rate go by their formulas", function()
    local env = envs.make("bitrate", { copies = 5 })
    local observation = env:set_state { buffer = { 0, 6.9, 7, 14.9, 40 }, forecast = { 0.1, 0.75, 0.76, 3, 9 } }
    assert.same({ 1, 1, 2, 5, 6 }, env:baseline("buffer"):act(observation):totable())
    assert.same({ 1, 1, 2, 5, 6 }, env:baseline("rate"):act(observation):totable())
  end)

  it("starts a test at the first row, and training anywhere", function()
    local rows = { "time,bandwidth" }
    for second = 0, 50 do
      rows[#rows + 1] = ("%d,%d"):format(10 * second, 1 + second)
    end
    local function spread(purpose)
      local traces = support.file("trace.csv", table.concat(rows, "\n"))
      local env = envs.make("bitrate", { traces = traces, input_part = "whole", purpose = purpose, copies = 8 })
      return rl.Collector(env, env:baseline("rate")):collect(1).observations[1]:select(2, 5):std():item()
    end
    assert.is_true(spread("test") < 1e-6 and spread("training") > 1)
  end)

  it("refuses a trace or a video that cannot be played, with the place", function()
    support.fails("line 3: the time goes back", player, "0 1\n5 1\n4 1\n", 3)
    support.fails("some bandwidth", player, "0 1\n5 0\n", 3)
    support.fails("two chunks or more", player, "0 1\n5 1\n", 1)
    local in_bits = support.file("video.csv", "250,1000\n950000,3800000\n950000,3800000\n")
    support.fails("hold the bytes of 4 s", envs.make, "bitrate", { video = in_bits })
  end)
end)
