-- Input-dependent baselines on an env of one's own. Work comes in random bursts, and a server runs slowly or, at a
-- price, fast. Most of a return is the luck of the bursts; replaying the same bursts takes that out of the gradient.
--
--     sojourn examples/input_baseline.lua
local sojourn = require "sojourn"
local nn, optim, rl = sojourn.nn, sojourn.optim, sojourn.rl

local STEPS, FAST = 40, 2
local Server = sojourn.envs.define { name = "bursty_server" }
function Server.spaces() return { observation = 1, actions = 2, max_steps = STEPS } end
function Server:reset() self.work = 0 end
function Server:observe() return { math.log(1 + self.work) } end

function Server:step(action)
  local burst = self.rng:pareto(2.5, 3) - 3 -- drawn whatever the action is, so that an input can be replayed
  self.work = math.max(0, self.work - (action == FAST and 4 or 1)) + burst
  return -self.work - (action == FAST and 6 or 0), false
end

local function train(kind)
  local env = sojourn.envs.make(Server, { copies = 16 })
  local policy = rl.Policy { network = nn.MLP { inputs = 1, hidden = { 16 }, outputs = 2, rng = 1 }, rng = 2 }
  local optimizer = optim.Adam { parameters = policy, lr = 0.03 }
  local baseline = rl.AdvantageBaseline {
    kind = kind, -- or "none", "multi" or "meta"
    copies = env.copies,
    observation = env.spaces.observation,
    episode_steps = STEPS,
    lr = 0.01,
  }
  for _ = 1, 60 do
    local batch = rl.collect_episodes(env, policy, baseline:next_inputs())
    local advantages = baseline:advantages(batch, rl.discounted_sums(batch.rewards / 100, 0.95))
    local log_probs = policy:distribution(policy(batch.observations)):log_prob(batch.actions)
    optimizer:minimize(-(log_probs * advantages):mean())
  end
  local test = env:remake { purpose = "test", copies = 200 }
  return rl.figures(rl.evaluate(test, policy, { episodes = 200 }))["return"]
end

local state, rollout = train("state"), train("rollout")
print("return with a state critic:  ", sojourn.stats.student(state))
print("return with replayed inputs: ", sojourn.stats.student(rollout))
print("gain, on the same test inputs:", sojourn.stats.paired(rollout, state))
