-- The limits of docs/limits.md: what is at one works, and what is past one is refused.
local queueing = require "sojourn.envs.queueing"
local robustness = require "tests.robustness"
local sojourn = require "sojourn"
local support = require "tests.support"
local envs, nn, parallel, tensor, fails = sojourn.envs, sojourn.nn, sojourn.parallel, sojourn.tensor, support.fails

local function nest(depth, innermost, wrap)
  for _ = 1, depth do
    innermost = wrap(innermost)
  end
  return innermost
end

local function in_list(value) return { value } end

describe("the limit", function()
  it("on a tensor's size holds however the tensor comes about", function()
    local widest = tensor.ones(1):expand(1 << 31)
    assert.equal(1 << 31, widest:numel())
    fails("at most 2^31 elements", tensor.zeros, { 1 << 32, 1 << 32 })
    fails("at most 2^31 elements", tensor.zeros, { 0, 1 << 40 })
    fails("at most 2^31 elements", tensor.cat, { widest, widest })
    fails("at most 2^31 elements", widest.add, widest, { { 1 }, { 2 } })
    fails(
      "at most 2^31 elements",
      tensor.new,
      nest(8, 1, function(inner)
        return { table.unpack(setmetatable({}, { __index = function() return inner end }), 1, 20) }
      end)
    )
    fails("at most 2^28 elements", widest.totable, widest)
    fails("at most 2^28 elements", widest.totable, tensor.zeros { 1 << 30, 0 })
    assert.is_true(#tostring(widest) < 1000)
  end)

  it("on dimensions is 8", function()
    local deepest = tensor.new(nest(8, 1, in_list))
    assert.equal(8, deepest:dim())
    fails("at most 8 dimensions", tensor.new, nest(100000, 1, in_list))
    fails("at most 8 dimensions", deepest.unsqueeze, deepest, 1)
    fails("at most 8 dimensions", tensor.stack, { deepest })
  end)

  it("on nested modules is 100, which a module that holds itself passes", function()
    local function in_container(module) return nn.Sequential { module } end
    local deepest = nest(99, nn.GRU { inputs = 1, hidden = 1, rng = 1 }, in_container)
    assert.is_true(deepest:is_recurrent())
    assert.equal(12, nn.build(deepest:describe()):parameter_count())
    fails("nested more than 100 deep", deepest.parameters, in_container(deepest))
    deepest.parent = deepest
    fails("holds itself", deepest.parameters, deepest)
  end)

  it("on an MLP's layers is 32, and is met when it is made", function()
    local function mlp(layers)
      return nn.MLP { inputs = 1, hidden = tensor.ones(layers - 1):totable(), outputs = 1, rng = 1 }
    end
    assert.same({ 1 }, mlp(32)({ 1 }).shape)
    fails("at most 32 layers", mlp, 33)
  end)

  it("on depth is none for the tape and for messages", function()
    local start = tensor.ones({}, "float64"):requires_grad_()
    nest(200000, start, function(sum) return sum + start end):backward()
    assert.equal(200001, start.grad:item())
    local function measure(_, list)
      local depth = 0
      while list do
        depth, list = depth + 1, list[1]
      end
      return depth
    end
    assert.same({ 20001 }, parallel.run(1, measure, nest(20000, {}, in_list)))
  end)

  it("on copies, threads, workers and exact states is named in the refusal", function()
    fails("at most 1048576", envs.make, "cartpole", { copies = (1 << 20) + 1 })
    fails("from 1 to 256", sojourn.system.threads, 257)
    fails("at most 256 workers", parallel.Workers, 257)
    fails("the limit is 2e+07", queueing.Exact, queueing.Network(), { cap = 500 })
    fails("the limit is 1e+06 unless cap is given", queueing.Exact, queueing.Network { preset = "reentrant_2" })
    fails("at most 20000", sojourn.linalg.eigh, tensor.ones(1):expand(20001, 20001))
  end)
end)

if robustness.is_sanitized then return end

describe("under ulimit -v", function()
  -- The limit on CPU time turns a hang into a failure.
  local function within(mebibytes, line)
    return support.shell(("ulimit -t 60; ulimit -v %d; sojourn %s"):format(mebibytes << 10, line))
  end
  local function script(code) return "-e " .. support.quoted("local sojourn = require 'sojourn'; " .. code) end
  local function assert_refused(words, outcome)
    assert.is_true(outcome.status == 1 or outcome.status == 2, outcome.status .. ": " .. outcome.stderr)
    assert.matches(words, outcome.stderr, 1, true)
  end
  local PRODUCT = "local ones = sojourn.tensor.ones { 400, 400 }; assert(ones:matmul(ones):get(9, 9) == 400)"

  it("OpenBLAS is refused where it has no room, and is shared where it has little", function()
    assert_refused("raise ulimit -v", within(30, script(PRODUCT)))
    assert_refused("raise ulimit -v", within(120, script(PRODUCT)))
    assert_refused("raise ulimit -v", within(120, script "sojourn.linalg.solve({ { 1 } }, { 1 })"))
    assert.equal(0, within(280, script("sojourn.system.threads(4); " .. PRODUCT)).status)
  end)

  it("the pool makes do with the threads that it can start, and workers say that they cannot", function()
    local layer =
      "sojourn.nn.MLP { inputs = 8, hidden = { 64 }, outputs = 1, rng = 1 }(sojourn.tensor.ones { 50000, 8 })"
    assert.equal(0, within(100, script("sojourn.system.threads(256); " .. layer)).status)
    assert_refused("cannot start 64 threads", within(100, script "sojourn.parallel.Workers(64)"))
  end)

  it("what can never fit is refused before any work", function()
    assert_refused("needs 4 GiB, and this process may use 2 GiB", within(2048, script "sojourn.tensor.zeros(1 << 30)"))
    local solve =
      "local queueing = require 'sojourn.envs.queueing'; queueing.Exact(queueing.Network(), { cap = 450 }):optimum()"
    assert_refused("lower cap from 450", within(1024, script(solve)))
  end)

  it("running out is an error, after which a script can go on", function()
    local hoard =
      "local function hoard() local kept = {} for i = 1, 1e9 do kept[i] = sojourn.tensor.ones(1000) end end; "
    assert_refused("memory", within(50, script(hoard .. "hoard()")))
    assert.equal(
      0,
      within(50, script(hoard .. "pcall(hoard); collectgarbage(); collectgarbage(); sojourn.tensor.ones(1e6)")).status
    )
  end)

  for experiment, options in pairs {
    ppo = "copies=2 validation_episodes=2",
    dqn = "validation_episodes=2",
    loadbalance = "episode_jobs=20 validation_episodes=2",
    spectrum = "copies=4 slots=6 updates=1 validation_episodes=2",
    migration = "cols=3 rows=2 slots=6 copies=8 validation_episodes=2",
    queueing = "cap=6 copies=4 rollout_steps=50 max_steps=500 baselines=[lbfs]",
    options = "map=two_rooms max_length=20 episodes_per_goal=2 warmup_steps=100",
  } do
    it(("a run of %s ends in 1 GiB, and in 14 MiB ends or gives an error"):format(experiment), function()
      local line = ("run %s iterations=1 threads=2 eval.episodes=2 %s"):format(experiment, options)
      local ample, short = within(1024, line), within(14, line)
      assert.equal(0, ample.status, ample.stderr)
      if short.status ~= 0 then assert_refused("sojourn: ", short) end
    end)
  end
end)
