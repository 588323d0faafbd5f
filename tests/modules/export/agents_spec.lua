-- Every shipped agent's policy, exported by a process that has loaded no script, against the runtime.
local TINY = require "tests.support.tiny"
local compiled = require "tests.modules.export.compiled"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local OBSERVATIONS = 10000

local JOBS = support.root .. "/tests/bench/problems/job_set.lua"

local CASES = {
  { "ppo", "with a normalizer", { env = "cartpole" } },
  { "ppo", "with a mask and a GRU", { env = "mask", memory = "gru" } },
  { "ppo", "with real actions", { env = "pendulum" } },
  { "ppo", "with a peak", { env = "inventory", peaked_actions = true, initial_rule = "base_stock", exact = false } },
  { "ppo", "with attention", { env = JOBS, network = "attention", hidden = { 8 }, blocks = 2, exact = false } },
  {
    "ppo",
    "with convolutions",
    { env = "gridworld", ["env.observation"] = "image", network = "conv", conv_channels = { 2, 2 } },
  },
  { "sac", "with its squashed actions", {} },
  { "dqn", "with convolutions along a line", { env = "cartpole", network = "conv" } },
  { "dqn", "with dueling heads and an LSTM", { env = "cartpole", dueling = true, memory = "lstm" } },
  { "queueing", "shallow", { preset = "crisscross_IL" } },
  { "queueing", "deep", { preset = "crisscross_IL", architecture = "deep" } },
  { "loadbalance", "with a shared scorer", {} },
  { "loadbalance", "on Park's observation", { recipe = "flat_network", observation = "park" } },
  { "spectrum", "with its temperature", {} },
  { "spectrum", "with a window", { learner = "turns" } },
  { "migration", "with embeddings and an LSTM", {} },
  { "options", "flat", { recipe = "a3c" } },
  { "options", "in a table, with primitives", { recipe = "eoc", include_primitive_options = true } },
  { "options", "with an embedding head and an LSTM", { recipe = "lstm", lr = 0.03 } },
  {
    "options",
    "with convolutions",
    { recipe = "oc", trunk = "conv", observation = "image", conv_channels = { 2, 2 } },
  },
}

describe("the C file agrees with the runtime for", function()
  for _, case in ipairs(CASES) do
    local experiment = case[1]
    it(experiment .. " " .. case[2], function()
      local short = { iterations = 2, validate_every = 0, validation_episodes = 2, ["eval.episodes"] = 2 }
      local run = support.train(experiment, tables.merge(short, TINY[experiment], case[3]))
      local outcome = support.command { "export", run.path, "format=c", "out=policy.c" }
      assert.same({ 0, "wrote policy.c\n", "" }, { outcome.status, outcome.stdout, outcome.stderr })
      compiled.agrees(outcome.folder, run:scored_policy(), run:make_env { copies = 40 }, OBSERVATIONS)
    end)
  end
end)
