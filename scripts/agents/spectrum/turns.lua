--- The learner for a limit on fairness. Q-learning finds capture long before it finds turns, so this one starts as a
--- copy of framed ALOHA, which takes turns already, and improves on it by PPO. Each user sees a window of its last
--- slots. In training one critic sees all users, and a packet is worth more the further its sender is behind.
local sojourn = require "sojourn"
local nn, optim, rl, tensor = sojourn.nn, sojourn.optim, sojourn.rl, sojourn.tensor

local turns = {}

--- The share of the run in which it copies the rule, and then that in which only the critic learns.
local COPYING_SHARE, WAITING_SHARE = 0.03, 0.02

--- It aims so far above the limit, for the luck of the test. A miss of that size is an ordinary one.
local MARGIN = 0.02

--- The price of fairness at first: what a packet earns, beside its 1, for each unit of its sender's lag.
local FIRST_PRICE = 4

--- The entropy bonus while it copies the rule, which leaves it some doubt to explore with.
local COPYING_ENTROPY = 0.15

--- The slots of the team's past that the critic sees, and the numbers that it has of each slot and of the present.
local TEAM_WINDOW, OF_A_SLOT, OF_THE_PRESENT = 12, 3, 4

local MINIBATCHES, CLIP, GAE_LAMBDA = 8, 0.2, 0.8

---@param inputs integer
---@param outputs integer
---@param hidden integer[]
---@param rng Stream
---@return nn.Module
local function network(inputs, outputs, hidden, rng)
  return rl.network {
    observation = { inputs },
    outputs = outputs,
    hidden = hidden,
    activation = "relu",
    output_gain = 0.1,
    rng = rng,
  }
end

--- The options of one learner that the other has no use for.
turns.OWN_OPTIONS = { "window", "entropy_weight" }
-- stylua: ignore
turns.UNUSED_OPTIONS = {
  "reward", "collision_penalty", "collision_cost", "head_hidden", "n_step", "target_every", "pin_best", "curve_every",
  "print_every", "epsilon", "final_epsilon", "inverse_temperature", "final_inverse_temperature",
  "eval.inverse_temperature",
}

---@param experiment run.Experiment with its `env`
---@param scaling? nn.Module what comes before the network
function turns.setup(experiment, scaling)
  local options, spaces, rng = experiment.options, experiment.env.spaces, experiment.rng
  local rule = assert(experiment:best_rule("framed_blind"))
  experiment.frame = rule.parameters
  local remembered = options.window or (3 * rule.parameters.frame)
  experiment.window = nn.Window { inputs = spaces.observation[1], steps = remembered }
  experiment.actor = network(experiment.window.outputs, spaces.actions, options.hidden, rng:split("actor"))
  experiment.policy = rl.Policy {
    network = nn.Sequential { experiment.window, experiment.actor },
    normalizer = scaling,
    rng = rng:split("actions"),
  }
  experiment.critic = network(TEAM_WINDOW * OF_A_SLOT + OF_THE_PRESENT, 1, { 64, 64 }, rng:split("critic"))
  experiment.optimizer = optim.Adam { parameters = experiment.actor, max_grad_norm = options.max_grad_norm }
  experiment.critic_optimizer = optim.Adam { parameters = experiment.critic, max_grad_norm = options.max_grad_norm }
  experiment.price, experiment.shuffling = rl.Price(options.iterations), rng:split("minibatches")
end

--- What the team earns in each slot, and what the critic sees before it.
---@param played rl.Rollout of whole episodes
---@param env envs.Env
---@param price number
---@return Tensor rewards [slots, copies]
---@return Tensor features [slots, copies, numbers]
local function team_view(played, env, price)
  local slots, channels = #played.actions, env.model.channels
  local function by_user(values) return values:reshape(slots, env.copies, -1):to("float32") end
  local present = by_user(played.active or tensor.ones(played.actions.shape))
  local packets = by_user(played.next_observations:select(3, 2 * channels + 2))
  local senders = (by_user(played.actions:gt(1)) * present):sum(3)

  -- A packet raises Jain's index in proportion to its sender's lag. The counts start at 1, so that there is an index.
  local counts = (packets:cumsum(1) - packets + 1) * present
  local total, squares, users = counts:sum(3), counts:square():sum(3), present:sum(3)
  local lags = 1 - counts * (total / squares):unsqueeze(3)
  local carried, fairness = packets:sum(3) / channels, (packets * lags):sum(3) / channels

  local of_slots = tensor.stack({ carried, fairness, (senders / channels):minimum(3) - 1 }, 3)
  local before = tensor.cat { tensor.zeros { 1, env.copies, OF_A_SLOT }, of_slots:narrow(1, 1, slots - 1) }
  local clock = (tensor.range(1, slots):to("float32") / slots):unsqueeze(2):expand(users.shape)
  local now = tensor.stack({ clock, users / env.spaces.agents, total:square() / (users * squares), clock:log() }, 3)
  local past = nn.Window { inputs = OF_A_SLOT, steps = TEAM_WINDOW }(before) --[[@as Tensor]]
  return (carried + fairness * price) / (1 + price / 2), tensor.cat({ past, now }, 3)
end

--- Fits the critic, and gives the team's advantages.
---@param experiment run.Experiment
---@param played rl.Rollout
---@return Tensor advantages [slots, copies]
---@return number loss
local function judge(experiment, played)
  local rewards, features = team_view(played, experiment.env, FIRST_PRICE * experiment.price.factor)
  local gamma = experiment.options.gamma
  local values = tensor.no_grad(experiment.critic.forward, experiment.critic, features):squeeze(3)
  local is_last = tensor.range(1, #rewards):eq(#rewards):unsqueeze(2):expand(rewards.shape)
  local advantages, returns = rl.gae {
    rewards = (rewards - 0.5) / 4, -- so that values are of about unit size
    discounts = (~is_last):to("float32") * gamma,
    ended = is_last,
    values = values,
    next_values = tensor.cat { values:narrow(1, 2, #values - 1), values:narrow(1, 1, 1) },
    lambda = GAE_LAMBDA,
  }
  local means = rl.update({ features = features, returns = returns }, {
    loss = function(part) return nn.mse_loss(experiment.critic(part.features):squeeze(-1), part.returns) end,
    optimizers = { experiment.critic_optimizer },
    count = MINIBATCHES,
    rng = experiment.shuffling,
  })
  return rl.standardize(advantages), means.loss
end

--- The decisions of the users that were present, one in each row.
---@param experiment run.Experiment
---@param played rl.Rollout
---@param advantages Tensor [slots, copies]
---@return table batch
local function decisions_of(experiment, played, advantages)
  local scaling, agents = experiment.policy.normalizer, experiment.env.spaces.agents
  local rows = played.active and played.active[1]:nonzero():flatten() or tensor.range(1, experiment.env.rows)
  local function of_present(values) return values:index_select(2, rows) end
  local observations = of_present(played.observations)
  local batch = {
    windows = experiment.window(scaling and scaling(observations) or observations),
    actions = of_present(played.actions),
    advantages = advantages:index_select(2, (rows - 1) // agents + 1),
  }
  batch.log_probs = played.outputs and nn.Categorical(of_present(played.outputs)):log_prob(batch.actions)
  return batch
end

---@param experiment run.Experiment
---@param iteration integer
---@return table row
function turns.iterate(experiment, iteration)
  local options, env = experiment.options, experiment.env
  local update, progress = (iteration - 1) * options.updates, (iteration - 1) / options.iterations
  local is_copying = progress < COPYING_SHARE and not experiment.run.config.weights
  local player = is_copying and env:baseline("framed_blind", experiment.frame) or experiment.policy
  local entropy_weight = options.entropy_weight * (1 - progress)
  local function loss(part)
    local choice = nn.Categorical((experiment.actor(part.windows)))
    local log_probs, entropy = choice:log_prob(part.actions), choice:entropy():mean()
    if is_copying then return -log_probs:mean() - entropy * COPYING_ENTROPY end
    return rl.clipped_loss((log_probs - part.log_probs):exp(), part.advantages, CLIP) - entropy * entropy_weight
  end
  experiment.optimizer.lr, experiment.critic_optimizer.lr = experiment.lr(update), experiment.lr(update)

  local episodes, value_loss = {}, nil
  for each = update + 1, update + options.updates do
    player:reset(experiment.rng:split("actions", each))
    local inputs = tensor.range((each - 1) * env.copies + 1, each * env.copies)
    local played = rl.Collector(env, player, { inputs = inputs }):collect(env.spaces.max_steps)
    table.move(played.episodes, 1, #played.episodes, #episodes + 1, episodes)
    local advantages
    advantages, value_loss = judge(experiment, played)
    if is_copying or progress >= COPYING_SHARE + WAITING_SHARE then
      local parts = { loss = loss, optimizers = { experiment.optimizer }, count = MINIBATCHES }
      parts.rng = experiment.shuffling
      rl.update(decisions_of(experiment, played, advantages), parts)
    end
  end

  local row = rl.summarize(episodes)
  row.loss, row.lr, row.price_jain = value_loss, experiment.optimizer.lr, FIRST_PRICE * experiment.price.factor
  local limit = (experiment:headline_metric().at_least or {}).jain or 0
  if not is_copying then experiment.price:update(limit + MARGIN - row.jain, MARGIN) end
  return row
end

return turns
