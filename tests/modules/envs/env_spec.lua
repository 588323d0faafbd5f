local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, rl, fails = sojourn.envs, sojourn.rl, support.fails

local function counter(options)
  local env = envs.make(support.fixture("envs/counter.lua"), options)
  env:reset()
  return env
end

--- An env with the given methods, over ones that do nothing.
local function sketch(methods, declaration)
  local Sketch = envs.define(tables.merge({ name = "sketch" }, declaration))
  function Sketch.spaces() return { observation = 1, actions = 2, max_steps = 5 } end
  function Sketch.observe() return { 0 } end
  function Sketch.step() return 0, false end
  for name, method in pairs(methods) do
    Sketch[name] = method
  end
  return Sketch
end

describe("a batch", function()
  it("keeps the final observation, and starts the next episode clean", function()
    local env, seen = counter { copies = 2 }, {}
    for step = 1, 7 do
      local observation, reward, terminated, truncated, info = env:step { 1, 1 }
      seen[step] = { observation[1][1], (info.final_observation or observation)[1][1], truncated[1] }
      assert.same({ 1, false }, { reward[1], terminated[1] })
      for _, episode in ipairs(info.episodes or {}) do
        assert.same(
          { 3, 3, episode.copy + 2 * (step // 3 - 1) },
          { episode.steps, episode.total_reward, episode.input }
        )
      end
    end
    assert.same({ { 2, 2, false }, { 0, 3, true }, { 1, 1, false } }, { table.unpack(seen, 2, 4) })
    assert.same(seen[3], seen[6])
  end)

  it("leaves earlier observations alone", function()
    local env = counter()
    local kept = env:step { 1 }
    env:step { 1 }
    assert.equal(1, kept:item())
  end)

  it("takes whole actions from 1, and names the range", function()
    local env = counter { limit = 9 }
    env:step { 2.0 }
    assert.equal("integer", math.type(env:get_state().last_action[1]))
    for _, action in ipairs { 0, 4, 1.5 } do
      fails("from 1 to 3, got " .. action, env.step, env, { action })
    end
    fails("shape [1], got [2]", env.step, env, { 1, 1 })
  end)

  it("hands over groups as lists, and real actions within their bounds", function()
    local grouped, real = counter { actions = { 2, 3 } }, counter { actions = { low = { -2 }, high = { 2 } } }
    grouped:step { { 2, 3 } }
    assert.same({ 2, 3 }, grouped:get_state().last_action[1])
    fails("group 1 must be from 1 to 2", grouped.step, grouped, { { 3, 3 } })
    local rollout = rl.Collector(real, rl.Rule { spaces = real.spaces, act = function() return { { 3 } } end })
      :collect(1)
    assert.same({ 2, 3 }, { real:get_state().last_action[1][1], rollout.actions:item() })
  end)

  it("stops at a reward that is not a number, and says where", function()
    local env = counter { limit = 9, nan_at = 7 }
    assert.matches(
      "counter, episode 1, step 7: the reward is %-?nan",
      fails("reward", function()
        for _ = 1, 9 do
          env:step { 1 }
        end
      end)
    )
  end)

  it("refuses a state with no legal action, unless the episode is over", function()
    local function stuck(terminates)
      local env = envs.make(sketch {
        mask = function(self) return { not self.moved, false } end,
        reset = function(self) self.moved = false end,
        step = function(self)
          self.moved = true
          return 0, terminates
        end,
      })
      env:reset()
      fails("action 2 is masked", env.step, env, { 2 })
      return env:step { 1 }
    end
    fails("sketch, episode 1, step 1: the mask leaves no legal action", stuck, false)
    assert.is_true(select(3, stuck(true))[1])
  end)

  it("keys its randomness by seed, purpose and episode", function()
    local function starts(options, inputs)
      return envs.make("cartpole", tables.merge({ copies = 3 }, options)):reset({ inputs = inputs }):totable()
    end
    local first, replayed = starts {}, starts({}, { 3, 3, 1 })
    assert.same({ first[3], first[3], first[1] }, replayed)
    assert.same(first[1], starts({ copies = 1 })[1])
    for _, other in ipairs {
      first[2],
      starts({ seed = 2 })[1],
      starts({ purpose = "test" })[1],
      starts({}, { 4, 5, 6 })[1],
    } do
      assert.not_same(first[1], other)
    end
  end)

  it("scores an average by time, after the warm-up", function()
    local env = envs.make(sketch({
      spaces = function() return { observation = 1, actions = 1, max_time = 12, warmup = 2 } end,
      reset = function(self) self.stage = 0 end,
      step = function(self) -- a queue of 50 for 2 s, of 0 for 9 s and of 10 for 1 s
        self.stage = self.stage + 1
        return ({ 100, 0, 10 })[self.stage], false, ({ 2, 9, 1 })[self.stage]
      end,
    }, { objective = "average" }))
    local episode = rl.evaluate(env, env:baseline "random", { episodes = 1 })[1]
    assert.same({ 1, 110, 12 }, { episode.reward_rate, episode.total_reward, episode.time })
  end)

  it("counts steps and time past what float32 can", function()
    local env = counter { limit = 1e9 }
    env:set_state { batch = { steps = 1 << 24, time = 2 ^ 24 }, count = { 0 } }
    env:step { 1 }
    assert.same({ (1 << 24) + 1, 2 ^ 24 + 1 }, { env:get_state().batch.steps[1], env:get_state().batch.time[1] })
  end)

  it("gives each agent its own row, whatever their order", function()
    local env = envs.make(
      sketch {
        spaces = function() return { observation = 1, actions = 2, agents = 2, max_steps = 5 } end,
        observe = function() return { { 0 }, { 0 } } end,
        step = function(_, actions) return { actions[1] - actions[2] / 4, actions[2] - actions[1] / 4 }, false end,
      },
      nil
    )
    env = env:remake { copies = 2 }
    env:reset()
    assert.same({ 0.5, 1.75, 1.75, 0.5 }, select(2, env:step { 1, 2, 2, 1 }):totable())
  end)

  it("can be put in a state, by one value or one for each copy", function()
    local env = counter { copies = 2, limit = 9 }
    assert.same({ { 5 }, { 5 } }, env:set_state({ count = 5 }):totable())
    assert.same({ { 1 }, { 2 } }, env:set_state({ count = { 1, 2 } }):totable())
    fails("has no field cuont; did you mean count?", env.set_state, env, { cuont = 1 })
  end)

  it("gives a rule a stream of its own, so that its draws change no input", function()
    local Lottery = sketch { step = function(self) return self.rng:uniform(), false end }
    function Lottery.baselines:gambler() return self.rng:integer(2) end
    local env = envs.make(Lottery, { copies = 2 })
    local function returns(name) return rl.figures(rl.evaluate(env, env:baseline(name), { episodes = 4 }))["return"] end
    assert.same(returns "random", returns "gambler")
  end)
end)

describe("envs.check", function()
  local function finds(words, methods)
    local sound, problem = envs.check(sketch(methods))
    assert.is_false(sound)
    assert.truthy(problem:find(words, 1, true), problem)
    return problem
  end

  it("passes a sound env", function() assert.is_true(envs.check(support.fixture("envs/relay.lua"))) end)

  it("finds wrong sizes, at the method's line", function()
    local problem =
      finds("observe() must return 1 number, as spaces() declares, got 2", { observe = function() return { 1, 2 } end })
    assert.matches("^tests/modules/envs/env_spec.lua:%d+:", problem)
    finds("mask() must return 2 booleans", { mask = function() return { true } end })
    finds("step() must return the reward first", { step = function() end })
  end)

  it("finds values that are not finite, and states with no way on", function()
    finds("Look for 0/0", { observe = function() return { 0 / 0 } end })
    finds("Keep one action legal", { mask = function() return { false, false } end })
    finds("Return max_steps", { spaces = function() return { observation = 1, actions = 2 } end })
  end)

  it("finds randomness from outside", function()
    local generator, outside = math.random, sojourn.random.new(1)
    finds("Use self.rng", { step = function() return math.random(), false end })
    assert.equal(generator, math.random)
    finds("Draw only from self.rng", { step = function() return outside:uniform(), false end })
  end)

  it("finds state that outlives its episode, or cannot be saved", function()
    finds("Let reset() set every field", {
      step = function(self)
        self.total = (self.total or 0) + 1
        return self.total, false
      end,
    })
    finds("keep plain data", { reset = function(self) self.arrivals = coroutine.wrap(print) end })
  end)
end)

describe("an env from a checkpoint", function()
  it("never runs a script that is stored in a run folder", function()
    local files, folder = require "sojourn.core.files", support.folder()
    files.make_folder(folder .. "/checkpoints")
    files.write(folder .. "/config.json", "{}")
    files.write(folder .. "/planted.lua", "error 'it ran'")
    local function load(saved) setmetatable(saved, getmetatable(counter())):__load() end
    fails("is stored in a run folder", load, { name = folder .. "/planted.lua", total_steps = 0 })
    fails("is stored in a run folder", load, { name = folder .. "/checkpoints/../planted.lua", total_steps = 0 })
    fails("a saved env's name must be text", load, { name = {} })
  end)
end)

describe("an env that is remade", function()
  local function played(env)
    env:reset()
    for _ = 1, 7 do
      env:step { 1, 1 }
    end
    return env
  end
  local function first_inputs(env)
    env:reset()
    return env:get_state().batch.input:totable()
  end

  it("goes on to fresh training inputs", function()
    local env = played(envs.make(sketch {}, { copies = 2 }))
    assert.same({ 5, 6, 7 }, first_inputs(env:remake { copies = 3 }))
    assert.same({ 5, 6 }, first_inputs(env:remake({}):remake {}))
    assert.same({ 9, 10 }, first_inputs(played(env:remake {}):remake {}))
  end)

  it("starts from 1 for another purpose or seed, and before any step", function()
    local env = envs.make(sketch {}, { copies = 2 })
    env:reset()
    assert.same({ 1, 2 }, first_inputs(env:remake {}))
    assert.same({ 1, 2 }, first_inputs(played(env):remake { purpose = "test" }))
    assert.same({ 1, 2 }, first_inputs(env:remake { seed = 2 }))
  end)
end)

describe("an episode that only its clock can end", function()
  local function timed(duration_at)
    return envs.make(sketch({
      spaces = function() return { observation = 1, actions = 2, max_time = 4 } end,
      reset = function(self) self.steps = 0 end,
      step = function(self)
        self.steps = self.steps + 1
        return 0, false, duration_at(self.steps)
      end,
    }, { objective = "average" }))
  end
  local function play(env)
    return rl.evaluate(env, rl.Rule { spaces = env.spaces, act = function() return { 2 } end }, { episodes = 1 })
  end

  it("is an error once the clock stands, or all but stands, in scoring and in training", function()
    fails("stays at 0 and never reaches max_time, 4. The last action was 2", play, timed(function() return 0 end))
    fails("took no time, so the clock stays at 1 ", play, timed(function(step) return 0.5 ^ step end))
    local env = timed(function(step) return step < 3 and 1 or 0 end)
    local collector = rl.Collector(env, rl.random_policy(env.spaces))
    fails("took no time, so the clock stays at 2 ", collector.collect, collector, 12000)
  end)

  it("is pointed out if max_steps ends it with no time gone", function()
    local heard <close> = require("sojourn.core.remarks").listen()
    play(timed(function() return 0 end):remake { max_steps = 5 })
    assert.matches("has no reward rate", heard[1])
  end)

  it("may have long bursts of steps that take no time", function()
    assert.equal(4 * 6000, play(timed(function(step) return step % 6000 == 0 and 1 or 0 end))[1].steps)
  end)
end)
