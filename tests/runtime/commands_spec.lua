local files = require "sojourn.core.files"
local support = require "tests.support"

local QUICK = "env=bandit copies=2 rollout_steps=4 iterations=2 eval.episodes=10"

describe("a script", function()
  it("gets its arguments as under lua5.4", function()
    local script = support.file("s.lua", "print(x, #arg, arg[0]:match('[^/]*$'), ...)")
    assert.equal("1\t2\ts.lua\t-e\tb c\n", support.command({ "-e", "x = 1", script, "-e", "b c" }).stdout)
    assert.equal("a\n2\n", support.shell("echo 'print(...)' | sojourn - a; echo 'print(2)' | sojourn").stdout)
  end)

  it("fails with the user's line, and none of ours", function()
    local script =
      support.file("s.lua", 'local function make()\n  require("sojourn").nn.Linear { input = 1 }\nend\nmake()')
    local outcome = support.command { script }
    assert.equal(1, outcome.status)
    local expected = 'sojourn: %s:2: nn.Linear: unknown option "input"; did you mean inputs?\n  called from %s:4\n'
    assert.equal(expected:format(script, script), outcome.stderr)
  end)

  it("finds no globals of ours", function()
    local line = [[local before = {} for name in pairs(_G) do before[name] = true end
      for name in pairs(package.preload) do require(name) end
      for name in pairs(_G) do assert(before[name], name) end
      assert(not sojourn)]]
    local outcome = support.command { "-e", line }
    assert.same({ 0, "" }, { outcome.status, outcome.stderr })
  end)
end)

describe("a command", function()
  it("prints results on stdout and progress on stderr, into numbered folders", function()
    local outcome = support.shell(([[sojourn run ppo %s && sojourn baselines ppo --env bandit --env.arms=2 &&
        sojourn resume iterations=3 && sojourn eval runs/1-ppo]]):format(QUICK))
    assert.equal(0, outcome.status, outcome.stderr)
    assert.matches(
      "one training seed.*run folder: runs/1%-ppo\n.*runs/2%-ppo\n.*runs/1%-ppo\n.*runs/1%-ppo/1%-eval\n$",
      outcome.stdout
    )
    assert.matches("^2/2 .*\ngoing on from iteration 2 of runs/1%-ppo\n3/3 ", outcome.stderr)
  end)

  it("lists what there is, and each option with its default", function()
    assert.matches("experiments.*dqn.*ppo.*envs.*cartpole", support.command({ "list" }).stdout)
    local help = support.command({ "run", "ppo", "env=bandit", "--help" }).stdout
    assert.matches("hidden=%[64,64%] +The width of each hidden layer", help)
    assert.matches("env.arms=4", help)
  end)

  for line, message in pairs {
    ["run ppo lrr=1"] = 'ppo: unknown option "lrr"; did you mean lr?',
    ["run ppo gamma=2"] = "ppo: gamma must be a number from 0 to 1, got 2",
    ["run ppo hidden=[64,x]"] = "hidden must be a list",
    ["run ppo iterations=1.5"] = "iterations must be an integer",
    ["run ppo memory=ltsm"] = 'memory must be none, lstm or gru, got "ltsm"',
    ["run ppo env=cartpol"] = "did you mean cartpole?",
    ["run ppo env=missing.lua"] = "cannot read missing.lua",
    ["run ppo env=bandit eval.arm=2"] = "did you mean eval.arms?",
    ["run ppo weights=nowhere"] = "nowhere is not a run folder",
    ["run ppo out=/dev/null/x"] = "cannot make the folder",
    ["run ppo extra"] = "expected key=value, got extra",
    ["run dqn env=pendulum"] = "use ppo",
    ["run pop"] = "did you mean ppo?",
    ["run"] = "usage: sojourn run EXPERIMENT",
    ["rnu ppo"] = "did you mean run?",
    ["resume"] = "no run under runs/",
    ["eval ."] = "it has no config.json",
    ["missing.lua"] = "cannot open missing.lua",
  } do
    it("refuses `" .. line .. "` in one line, and makes nothing", function()
      local outcome = support.shell("set -f; sojourn " .. line)
      assert.same({ 2, "", {} }, { outcome.status, outcome.stdout, files.list(outcome.folder) })
      assert.matches("^sojourn: [^\n]*\n$", outcome.stderr)
      assert.truthy(outcome.stderr:find(message, 1, true), outcome.stderr)
    end)
  end

  it("exits with 1 when a run fails on its way", function()
    local env = support.fixture("envs/counter.lua")
    assert.equal(
      1,
      support.command({ "run", "ppo", "env=" .. env, "env.limit=9", "env.nan_at=7", "rollout_steps=3" }).status
    )
  end)

  it("writes new files that work, and overwrites none", function()
    local outcome =
      support.shell([[sojourn new env shop && sojourn new experiment learner && sojourn new experiment copy from=dqn &&
      sojourn -e 'assert(require("sojourn").envs.check "shop.lua")' &&
      sojourn run learner.lua env=shop.lua iterations=1 copies=2 eval.episodes=3 validation_episodes=2 &&
      sojourn run copy.lua ]] .. QUICK .. " && sojourn new env shop")
    assert.matches("runs/1%-learner.*runs/2%-copy\n$", outcome.stdout)
    assert.matches("shop.lua exists already\n$", outcome.stderr)
  end)
end)
