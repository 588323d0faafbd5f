local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local envs = sojourn.envs

--- Compiles an env in a folder that holds nothing of ours but the header.
local function compile(source, flags, header)
  local folder = files.split(support.file("sojourn_env.h", files.read(header or "modules/envs/sojourn_env.h")))
  local code = files.read(source)
  -- The first header has neither the hook nor the names.
  if header then code = code:gsub("%.transition = transition,", ""):gsub("setup%->%a+_names = .-;", "") end
  files.write(folder .. "/env.c", code)
  local outcome = support.shell(("${CC:-cc} -std=c11 -shared -fPIC -I. %s -o env.so env.c"):format(flags or ""), folder)
  assert.equal(0, outcome.status, outcome.stderr)
  return folder .. "/env.so"
end

local BRIEFLY = { iterations = 4, copies = 4, rollout_steps = 16, validation_episodes = 2, ["eval.episodes"] = 4 }

describe("an env in a library", function()
  local admission, probe

  setup(function()
    admission = compile("examples/c_env/admission.c", "-Wall -Wextra -Wpedantic -Werror")
    probe = compile(support.fixture("external/probe.c"))
  end)

  local function probing(options)
    local env = envs.make(probe, options)
    return env, env:reset()
  end

  it("passes the checks of any env", function() assert(envs.check(admission)) end)

  it("is solved through its hook, with its rules", function()
    local solved = assert(sojourn.mdp.solve(envs.make(admission)))
    support.near(282.4, solved.value)
    support.near(86.7, solved:evaluate("threshold", { level = 2 }))
  end)

  it("gives the return that a closed form does", function()
    -- Admitting to an empty queue only: it is empty with chance 0.6, earning 3, and holds a job with chance 0.4.
    local env = envs.make(admission, { copies = 200 })
    local rule, total, info = env:baseline("threshold", { level = 1 }), 0, nil
    local observation = env:reset()
    for _ = 1, 200 do
      local reward
      observation, reward, _, _, info = env:step(rule:act(observation))
      total = total + reward:mean():item()
    end
    assert.near(0.6 * 3 - 0.4, total / 200, 0.04)
    assert.near(
      0.6,
      sojourn.tensor.new(tables.pluck(tables.pluck(info.episodes, "metrics"), "share_admitted")):mean():item(),
      0.015
    )
  end)

  it("plays the same when it was built against the header of the first release", function()
    local function played(library)
      local env = envs.make(library, { copies = 3 })
      local rule, observation = env:baseline("threshold", { level = 2 }), env:reset()
      for _ = 1, 250 do
        observation = env:step(rule:act(observation))
      end
      local state = env:get_state()
      return { state.service:totable(), state.admitted:totable(), state.batch.total_reward:totable() }
    end
    local header = support.fixture("external/released/sojourn_env.h")
    assert.same(played(admission), played(compile("examples/c_env/admission.c", "", header)))
  end)

  describe("that sizes its state by its options", function()
    local bins
    setup(function() bins = compile(support.fixture("external/bins.c"), "-Wall -Wextra -Wpedantic -Werror") end)

    it("has arrays of that length, and a choice of words", function()
      assert(envs.check(bins))
      for count, expected in pairs { [1] = { { 10 } }, [3] = { { 10, 0, 0 } } } do
        local env = envs.make(bins, { bins = count, ball = "heavy" })
        env:reset()
        env:step { 1 }
        assert.same(expected, env:get_state().weights:totable())
      end
      support.fails("ball must be light or heavy", envs.make, bins, { ball = "huge" })
      support.fails("a length from 1 to 2^40", envs.make, bins, { bins = 0 })
    end)

    it("gives a rule a stream of its own, and its position", function()
      local env = envs.make(bins, { copies = 4000 })
      local observation = env:reset()
      assert.near(2.5, env:baseline("any"):act(observation):mean():item(), 0.06)
      assert.equal(1, env:baseline("first"):act(observation):max():item())
    end)

    it("may stop an episode from starting", function()
      local env = envs.make(bins)
      support.fails("bins: episode 1313 is unlucky", env.reset, env, { inputs = { 1313 } })
    end)
  end)

  it("gets its options, checked", function()
    support.near({ { 3, 0, 0 } }, (select(2, probing {})))
    support.near({ { 7.5, 1, 1 } }, (select(2, probing { weights = { 3, 4, 0.5 }, flag = true, absent = 0 })))
    support.near({ { 0, 0, 0 } }, (select(2, probing { weights = {} })))
    support.fails("weights must be a list", probing, { weights = { -1 } })
    support.fails("unknown option", probing, { weight = 1 })
  end)

  it("draws from the distributions that it names", function()
    local draws = probing({ copies = 20000 }):get_state().draws
    support.near({ 0.5, 0, 1, 3.5, 3 }, draws:mean(1), 0.02)
    support.near({ 1 / 3, 1, 2, 91 / 6, 12 }, (draws * draws):mean(1), 0.04)
  end)

  it("takes groups for several agents, and real actions", function()
    local env, observation = probing { mode = "groups", copies = 2 }
    support.near({ 13, 21, 12, 23 }, (select(2, env:step { { 1, 3 }, { 2, 1 }, { 1, 2 }, { 2, 3 } })))
    support.near({ { 1, 1 }, { 2, 2 }, { 1, 1 }, { 2, 2 } }, env:baseline("steady"):act(observation))

    env, observation = probing { mode = "reals", copies = 2 }
    local _, reward, _, _, info = env:step { { 0.5, 2 }, { 9, 9 } }
    support.near({ 7, 15 }, reward)
    support.near({ 2, 2 }, info.duration)
    support.near({ { 0, 4 }, { 0, 4 } }, env:baseline("steady"):act(observation))
    assert.same({ "average", 10, 2 }, { env.objective, env.spaces.max_time, env.spaces.warmup })
  end)

  it("may refuse a state", function()
    local env = probing {}
    support.fails("probe: level must not be negative", env.set_state, env, { level = -1 })
    support.near({ 0 }, env:get_state().level)
  end)

  for mode, message in pairs {
    refuse = "probe: no such mode",
    blind = "setup must set observation[0] from 1",
    both = "exactly one of actions, groups and reals",
    unbounded = "low[1] finite and below high[1]",
    jam = "probe, episode 1, step 1: jammed",
    untimed = "setup must set timed",
    unmasked = "setup must set masked",
    absent = "setup must set partial",
  } do
    it("fails with: " .. message, function()
      support.fails(message, function() probing({ mode = mode }):step { 1 } end)
    end)
  end

  for macro, message in pairs {
    OTHER_VERSION = "was built for version 999 of the env interface, and this Sojourn has version 1",
    ["sojourn_env_version=unrelated"] = "holds no env",
    LATER_HEADER = "was built for a later Sojourn",
    WITHOUT_STEP = "the env lacks step",
    WITHOUT_DRAWS = "level starts at byte 80, not 40",
    WITHOUT_LEVEL = "cover 80 bytes and state_size is 88",
    ["FLAG_TYPE='\"table\"'"] = "the type of flag must be",
    ["FLAG_TYPE='\"Count\"'"] = "the default of flag must be",
  } do
    it("is refused with: " .. message, function()
      local library = compile(support.fixture("external/probe.c"), "-D" .. macro)
      assert.matches(library, support.fails(message, envs.make, library), 1, true)
    end)
  end

  it("is refused if the file is missing, foreign or cut short", function()
    local whole = files.read(admission)
    support.fails("cannot read nowhere.so", envs.make, "nowhere.so")
    for _, contents in ipairs { "", "return 1", whole:sub(1, 100), whole:sub(1, 2000), whole:sub(1, #whole // 2) } do
      support.fails("cannot load", envs.make, support.file("broken.so", contents))
    end
  end)

  it("is not taken for a newer build at the same path", function()
    local path = support.file("env.so", files.read(admission))
    envs.make(path)
    files.write(path, files.read(probe))
    support.fails("has changed since this process loaded it", envs.make, path)
  end)

  it("repeats and resumes, beside its tuned baseline", function()
    local run = support.repeats_and_resumes("ppo", tables.merge(BRIEFLY, { env = admission }))
    assert.matches("threshold", files.read(run:file("results.csv")))
  end)

  it("is found again from another folder, guarded by its digest, and never loaded from a run", function()
    local folder = files.split(support.file("mine.so", files.read(admission)))
    local function refused(line, message)
      local outcome = support.shell(line, folder)
      assert.same({ 2, true }, { outcome.status, outcome.stderr:find(message, 1, true) ~= nil }, outcome.stderr)
    end
    local outcome = support.shell(
      "sojourn run ppo env=mine.so iterations=1 copies=2 validation_episodes=2 eval.episodes=4 out=run"
        .. " && cd run && sojourn resume . iterations=2",
      folder
    )
    assert.equal(0, outcome.status, outcome.stderr)
    refused("echo >> mine.so && sojourn resume run iterations=3", "mine.so has changed")

    files.write(folder .. "/run/mine.so", files.read(admission))
    files.write(
      folder .. "/run/config.json",
      (files.read(folder .. "/run/config.json"):gsub("/mine.so", "/run/mine.so"))
    )
    for _, command in ipairs { "resume run", "eval run", "run ppo config=run" } do
      refused("sojourn " .. command, "is stored in a run folder")
    end
  end)
end)
