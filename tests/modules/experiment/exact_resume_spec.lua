-- Every env under every agent that takes it, from every checkpoint, ends with the files of the unbroken run. A new
-- env or experiment is picked up by itself.
local TINY = require "tests.support.tiny"
local scripts = require "sojourn.core.scripts"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local trials = require "tests.support.trials"

local ITERATIONS = 3

local COMMON = {
  iterations = ITERATIONS,
  checkpoint_every = 1,
  validate_every = 2,
  validation_episodes = 2,
  ["eval.episodes"] = 2,
}

--- Seven steps divide no episode, so that checkpoints fall inside them.
local AGENTS = {
  ppo = { copies = 4, rollout_steps = 7, hidden = { 4 }, epochs = 1 },
  auto = { total_steps = 1, exact = false, finish_early = false },
  dcl = TINY.dcl,
  sac = TINY.sac,
  dqn = {
    copies = 4,
    rollout_steps = 7,
    hidden = { 4 },
    updates = 2,
    batch_size = 8,
    target_every = 3,
    sequence_steps = 2,
    burn_in = 1,
    replay_capacity = 16 * 12,
  },
}

local SMALL_ENVS = {
  cartpole = { max_steps = 12 },
  pendulum = { max_steps = 12 },
  gridworld = { map = "two_rooms", max_steps = 12 },
  inventory = { lead_time = 1, mean_demand = 1, max_steps = 12, warmup = 2 },
  loadbalance = { episode_jobs = 12 },
  migration = { cols = 3, rows = 2, slots = 12 },
  queueing = { max_time = 50, warmup = 5 },
  service = { max_time = 20, preset = "crisscross_IL" },
  spectrum = { slots = 12 },
}

local shipped = scripts.shipped("^sojourn%.envs%.([%w_]+)%.env$", "^sojourn%.envs%.diagnostic%.([%w_]+)$")
local ENVS = tables.join(tables.sorted_keys(shipped), {
  support.fixture("envs/fickle.lua"),
  support.fixture("envs/inventory.lua"),
  support.fixture("envs/relay.lua"),
})

local function resumes_exactly(experiment, options)
  local unbroken = support.train(experiment, tables.merge(COMMON, options))
  local expected = trials.contents(unbroken.path)
  for checkpoint = ITERATIONS - 1, 0, -1 do
    sojourn.run.resume(unbroken.path, { checkpoint = checkpoint, quiet = true, threads = 1 })
    local actual = trials.contents(unbroken.path)
    for name in pairs(tables.merge(expected, actual)) do
      assert(expected[name] == actual[name], ("%s differs after checkpoint %d"):format(name, checkpoint))
    end
  end
end

local function takes(agent, env)
  local spaces = sojourn.envs.make(env, SMALL_ENVS[env]).spaces
  if agent == "auto" then return tables.find({ "mask", "pendulum", "spectrum" }, env) end -- its learners take all
  if agent == "sac" then return spaces.low end
  if agent == "dcl" then return not (spaces.low or spaces.groups or spaces.agents > 1) end
  return agent ~= "dqn" or not (spaces.low or spaces.groups and #spaces.groups > 1)
end

describe("resuming from each checkpoint is exact", function()
  for _, experiment in ipairs(tables.sorted_keys(scripts.shipped("^sojourn%.experiments%.([%w_]+)$"))) do
    if sojourn.run.find(experiment).declaration.env then
      it("for " .. experiment, function() resumes_exactly(experiment, TINY[experiment]) end)
    else
      for _, env in ipairs(tables.filter(ENVS, function(each) return takes(experiment, each) end)) do
        local options = tables.merge(AGENTS[experiment], { env = env })
        for name, value in pairs(SMALL_ENVS[env] or {}) do
          options["env." .. name] = value
        end
        it(
          ("for %s on %s"):format(experiment, env:match("[^/]*$")),
          function() resumes_exactly(experiment, options) end
        )
      end
    end
  end

  for _, case in ipairs {
    { "spectrum", { learner = "turns" } },
    { "loadbalance", { ["at_most.time_in_system_p99"] = 500 } },
  } do
    it(
      ("for %s with prices"):format(case[1]),
      function() resumes_exactly(case[1], tables.merge(TINY[case[1]], case[2])) end
    )
  end

  for _, env in ipairs { "mask", "cartpole", support.fixture("envs/fickle.lua"), support.fixture("envs/relay.lua") } do
    it("for an env that is made in mid-run: " .. env:match("[^/]*$"), function()
      local PPO = sojourn.run.find "ppo"
      local Switching = sojourn.run.define { name = "switching_each_time", extends = PPO }
      function Switching:iterate(iteration)
        if iteration == 1 then
          self.env = self.env:remake { max_steps = 9 }
          self.collector = sojourn.rl.Collector(self.env, self.policy)
        end
        return PPO.iterate(self, iteration)
      end
      resumes_exactly(Switching, tables.merge(AGENTS.ppo, { env = env }))
    end)
  end
end)
