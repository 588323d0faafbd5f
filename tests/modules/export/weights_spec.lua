-- Weights to and from PyTorch, against files that PyTorch wrote (tests/fixtures/export/write.py).
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, store, tensor = sojourn.nn, sojourn.store, sojourn.tensor

local MLP, RECURRENT = support.fixture("export/mlp.safetensors"), support.fixture("export/recurrent.safetensors")
local expected = store.load(support.fixture("export/outputs.safetensors"))

local function start(options)
  local untrained = { env = "cartpole", hidden = { 8, 6 }, iterations = 0, copies = 2, validation_episodes = 2 }
  return support.train("ppo", tables.merge(untrained, { ["eval.episodes"] = 2 }, options))
end

local function exported(run) return sojourn.run.export(run.path, { out = support.folder() .. "/p.safetensors" }) end

describe("weights from PyTorch", function()
  it("load into a module", function()
    local network = nn.MLP { inputs = 4, hidden = { 8, 6 }, outputs = 2, rng = 1 }
    support.near(expected.mlp, network:load_state_dict((store.load(MLP)))(expected.observations), 1e-6)
  end)

  it("start a run from a network alone", function()
    local policy = start({ weights = MLP, normalize_observations = false }):policy()
    support.near(expected.mlp, policy(expected.observations), 1e-6)
  end)

  it("start a run from a whole policy, and come out with the same names, types and bits", function()
    local run = start { weights = RECURRENT, memory = "lstm" }
    support.near(expected.recurrent, (run:policy()(expected.observations)), 1e-6)
    local theirs, ours = store.load(RECURRENT), store.load(exported(run))
    assert.same(tables.sorted_keys(theirs), tables.sorted_keys(ours))
    for name, values in pairs(theirs) do
      assert.same({ values.shape, values:tobytes() }, { ours[name].shape, ours[name]:tobytes() }, name)
    end
  end)

  it("are refused if the policy would not be the same", function()
    local plain = { weights = MLP, normalize_observations = false }
    support.fails("has no normalizer", start, { weights = MLP })
    support.fails('the tensor "4.bias", which the policy lacks', start, tables.merge(plain, { hidden = { 8 } }))
    support.fails("must have shape [7], got [6]", start, tables.merge(plain, { hidden = { 8, 7 } }))
    support.fails("which the policy lacks", start, tables.merge(plain, { weights = RECURRENT, memory = "lstm" }))
    support.fails("which the policy lacks", start, tables.merge(plain, { weights = start({}).path }))

    local path = support.folder() .. "/broken.safetensors"
    store.save(path, tables.merge((store.load(MLP)), { ["4.bias"] = tensor.new { 0, 0 / 0 } }))
    support.fails("4.bias is not all finite", start, tables.merge(plain, { weights = path }))
  end)
end)

describe("exported weights", function()
  it("start another run, with the deviation of real actions", function()
    local first = start { env = "pendulum", iterations = 1, rollout_steps = 8 }
    local second = start { env = "pendulum", seed = 2, weights = exported(first) }
    assert.are_not.equal(0, first:policy().log_std:item())
    support.near(first:policy():get_flat_parameters(), second:policy():get_flat_parameters(), 0)
    support.near(first:policy().normalizer.scale, second:policy().normalizer.scale, 0)
  end)
end)
