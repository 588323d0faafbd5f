--- A plain policy gradient. Change it into your own learner: the run folder, resuming and scoring come with it.
local sojourn = require "sojourn"
local optim, rl = sojourn.optim, sojourn.rl

local Reinforce = sojourn.run.define {
  name = "reinforce",
  description = "a plain policy gradient",
  options = {
    { "env", "cartpole", "string", "The env: a name from `sojourn list`, a .lua, .so or .py file, or gym:ID." },
    { "copies", 32, "Count", "How many copies of the env are played side by side." },
    { "rollout_steps", 200, "Count", "How many steps each copy plays in an iteration." },
    { "gamma", 0.99, "Fraction", "The discount of future rewards." },
    { "lr", 1e-2, "NonNegative", "The learning rate." },
  },
}

--- All that is put on `self` goes into the checkpoints.
function Reinforce:setup()
  self.env = self:make_env()
  local spaces = self.env.spaces
  local network = rl.network {
    observation = spaces.observation,
    hidden = { 32 },
    outputs = spaces.actions,
    output_gain = 0.01,
    rng = self.rng,
  }
  self.policy = rl.Policy { network = network, spaces = spaces, rng = self.rng:split("actions") }
  self.optimizer = optim.Adam { parameters = self.policy, lr = self.options.lr }
  self.collector = rl.Collector(self.env, self.policy)
end

---@return table # this iteration's row of metrics.csv
function Reinforce:iterate()
  local rollout = self.collector:collect(self.options.rollout_steps)
  local returns = rl.discounted_sums(rollout.rewards:to("float32"), ~rollout.ended * self.options.gamma)
  local choice = self.policy:distribution(self.policy(rollout.observations), rollout.masks)
  self.optimizer:minimize(-(choice:log_prob(rollout.actions) * rl.standardize(returns)):mean())
  return rl.summarize(rollout.episodes, self.env.objective)
end

return Reinforce
