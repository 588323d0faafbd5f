-- A whole agent: PQN (Gallici and others, "Simplifying Deep Temporal Difference Learning", 2024). It is Q-learning with
-- no replay and no target network, kept steady by many copies, layer normalisation and λ-returns.
--
--     sojourn run examples/pqn.lua env=cartpole
local sojourn = require "sojourn"
local nn, optim, rl = sojourn.nn, sojourn.optim, sojourn.rl

local PQN = sojourn.run.define {
  name = "pqn",
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 32, "Count", "How many copies of the env are played side by side." },
    { "rollout_steps", 64, "Count", "How many steps each copy plays in an iteration." },
    { "hidden", 64, "Count", "The width of both hidden layers." },
    { "lr", 1e-3, "NonNegative", "The learning rate of Adam, which falls to 0." },
    { "gamma", 0.99, "Fraction", "The discount of future rewards." },
    { "lambda", 0.9, "Fraction", "How far the targets trust the rewards over the values, from 0 to 1." },
    iterations = 200,
  },
}

function PQN:setup()
  local options, rng = self.options, self.rng:split("weights")
  self.env = self:make_env()
  local spaces, width = self.env.spaces, options.hidden
  local inputs = spaces.observation[1] * (spaces.observation[2] or 1)
  self.network = nn.Sequential {
    nn.Reshape { inputs = spaces.observation, outputs = { inputs } },
    nn.Linear { inputs = inputs, outputs = width, rng = rng },
    nn.LayerNorm { size = width },
    nn.Activation { name = "relu" },
    nn.Linear { inputs = width, outputs = width, rng = rng },
    nn.LayerNorm { size = width },
    nn.Activation { name = "relu" },
    nn.Linear { inputs = width, outputs = spaces.actions, rng = rng },
  }
  self.policy = rl.Policy { network = self.network, spaces = spaces, greedy = true, rng = self.rng:split("actions") }
  self.explorer = rl.EpsilonGreedy(self.policy, spaces, self.rng:split("exploration"))
  self.collector, self.shuffling = rl.Collector(self.env, self.explorer), self.rng:split("minibatches")
  self.optimizer = optim.Adam { parameters = self.network, max_grad_norm = 10 }
  self.lr = optim.linear { from = options.lr, to = 0, steps = options.iterations }
  self.epsilon = optim.linear { from = 1, to = 0.05, steps = math.ceil(options.iterations / 5) }
end

function PQN:iterate(iteration)
  local options, network = self.options, self.network
  self.explorer.epsilon, self.optimizer.lr = self.epsilon(iteration - 1), self.lr(iteration - 1)
  local rollout = self.collector:collect(options.rollout_steps)
  local steps = rl.prepare(rollout, { gamma = options.gamma, objective = self.env.objective })

  -- Peng's λ-return is that of GAE, with the best action's value as the state's.
  local now, after = rl.unroll(network, steps)
  local _, targets = rl.gae {
    rewards = steps.rewards,
    discounts = steps.discounts,
    ended = steps.ended,
    values = rl.greedy_values(now, steps.masks),
    next_values = rl.greedy_values(after, steps.next_masks),
    lambda = options.lambda,
  }

  local function loss(batch)
    return nn.mse_loss(rl.chosen_values(network(batch.observations), batch.actions), batch.targets)
  end
  local row = rl.summarize(rollout.episodes, self.env.objective)
  row.loss = rl.update(
    { observations = steps.observations, actions = steps.actions, targets = targets },
    { loss = loss, optimizers = { self.optimizer }, count = 16, epochs = 4, rng = self.shuffling }
  ).loss
  return row
end

return PQN
