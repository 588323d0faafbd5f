-- The learners of `options`, against their equations.
local Options = require "sojourn.experiments.options"
local directions = require "sojourn.agents.options.directions"
local fast_step = require "sojourn.agents.options.fast_step"
local gridworld = require "sojourn.envs.gridworld"
local heads = require "sojourn.agents.options.heads"
local networks = require "sojourn.agents.options.networks"
local new_model = require "sojourn.agents.options.models"
local new_policy = require "sojourn.agents.options.policy"
local scores = require "sojourn.agents.options.scores"
local settings = require "sojourn.agents.options.settings"
local sojourn = require "sojourn"
local successors = require "sojourn.agents.options.successors"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, random, tensor = sojourn.nn, sojourn.random, sojourn.tensor

local ALONE = { index = 1, count = 1 }

local function new_agent(given)
  local definition = sojourn.run.find "options"
  local options = require("sojourn.experiment.settings").resolve(definition, tables.merge({ map = "two_rooms" }, given))
  settings.complete(options)
  local env = sojourn.envs.make(
    "gridworld",
    { map = options.map, episodes_per_goal = options.episodes_per_goal, goal_locations = options.goal_locations }
  )
  return Options.new_agent({ rng = random.new(1) }, options, env), env
end

local function no_losses()
  return { value_loss = 0, policy_loss = 0, entropy = 0, termination_loss = 0, mixed_value_loss = 0 }
end

describe("the option-critic update", function()
  local SETTINGS =
    { gamma = 0.9, deliberation_cost = 0.05, intrinsic_weight = 0.7, epsilon = 0.2, entropy_weight = 0.1 }

  -- The loss as docs/options.md has it, with every return summed forward.
  local function loss_of(outputs, layout, rollout)
    local fixed, last, count = outputs:detach():totable(), #rollout.actions, layout.options
    local gamma, cost = SETTINGS.gamma, SETTINGS.deliberation_cost
    local function state_value(j)
      local values = outputs:detach()[j]:narrow(1, 1, layout.choices)
      return 0.8 * values:max():item() + 0.2 * values:mean():item()
    end
    local function at_goal(j) return rollout.won and j == last end
    local function task_return(j)
      local paid = rollout.terminated[j] and rollout.options[j] <= count and cost or 0
      local rest = at_goal(j) and 0
        or j < last and task_return(j + 1)
        or rollout.terminated[j] and state_value(j + 1)
        or fixed[j + 1][rollout.options[j]]
      return rollout.rewards[j] - paid + gamma * rest
    end
    local function mixed_return(j)
      local option = rollout.options[j]
      local rest = at_goal(j) and 0
        or rollout.options[j + 1] == option and mixed_return(j + 1)
        or fixed[j + 1][layout.mixed + option]
      return 0.7 * rollout.gains[j] + 0.3 * rollout.rewards[j] + gamma * rest
    end

    local loss = 0
    for j, option in ipairs(rollout.options) do
      local advantage = task_return(j) - outputs[j][option]
      loss = loss + advantage:square() / 2
      if option <= count then
        if layout.mixed then
          advantage = mixed_return(j) - outputs[j][layout.mixed + option]
          loss = loss + advantage:square() / 2
        end
        local choice =
          nn.Categorical(outputs[j]:narrow(1, layout.choices + layout.moves * (option - 1) + 1, layout.moves))
        loss = loss - advantage:detach() * choice:log_prob(rollout.actions[j]) - 0.1 * choice:entropy()
        if layout.terminations and not at_goal(j) then
          local margin = fixed[j + 1][option] - state_value(j + 1) + cost
          loss = loss + outputs[j + 1][layout.terminations + option]:sigmoid() * margin
        end
      end
    end
    return loss
  end

  for _, agent in ipairs { "a3c", "oc", "eoc" } do
    it("is the gradient of the loss of " .. agent .. ", by hand and by autograd, for any number of moves", function()
      local rng = random.new(1)
      for _ = 1, 30 do
        local layout = heads.new(agent, 2, true, rng:integer(2, 7))
        local steps = rng:integer(8)
        local outputs = rng:normal({ steps + 1, layout.width }, "float64"):requires_grad_()
        local rollout = { rows = outputs:detach():totable(), won = rng:bernoulli(0.3), options = {}, terminated = {} }
        rollout.actions = rng:integer(1, layout.moves, { steps }):totable()
        rollout.rewards, rollout.gains = rng:normal({ steps }):totable(), rng:normal({ steps }):totable()
        for j = 1, steps do
          local option = (j == 1 or rollout.terminated[j - 1]) and rng:integer(math.min(3, layout.choices))
            or rollout.options[j - 1]
          local may_end = agent ~= "a3c" and not (rollout.won and j == steps)
          rollout.options[j], rollout.terminated[j] = option, may_end and (option > 2 or rng:bernoulli(0.4))
        end
        local sums, taped = no_losses(), outputs:detach():clone():requires_grad_()
        local loss, terms = Options.loss(layout, SETTINGS, taped, rollout)
        loss:backward()
        loss_of(outputs, layout, rollout):backward()
        support.near(outputs.grad, taped.grad)
        support.near(taped.grad, fast_step.gradient(layout, SETTINGS, rollout, sums))
        for name, term in pairs(terms) do
          support.near(term:item(), sums[name], 1e-9, name)
        end
      end
    end)
  end

  it("stands in for the loss only until that is edited", function()
    local layout = heads.new("eoc", 3, true, 4)
    assert.is_true(fast_step.follows(Options.loss, layout, SETTINGS))
    assert.is_false(fast_step.follows(function(...)
      local loss, terms = Options.loss(...)
      return loss + terms.termination_loss * 1e-3, terms
    end, layout, SETTINGS))
  end)

  it("lets each step of a table see what the later one left, but reads the bootstrap first", function()
    local row = { 2, 0, 0, 0, 0 }
    local rollout =
      { rows = { row, row, row }, options = { 1, 1 }, actions = { 1, 1 }, rewards = { 0, 0 }, terminated = {} }
    fast_step.apply(
      heads.new("a3c", 1, false, 4),
      SETTINGS,
      rollout,
      rollout.rows,
      { value = 0.5, policy = 0 },
      no_losses()
    )
    support.near((1.9 + 1.62) / 2, row[1])
  end)

  it("breaks ties between options at random", function()
    local layout, rng, counts = heads.new("oc", 3, false, 4), random.new(1), { 0, 0, 0 }
    for _ = 1, 3000 do
      local option = heads.choose_option(layout, { 1, 0, 1 }, 0.3, rng)
      counts[option] = counts[option] + 1 / 3000
    end
    support.near({ 0.45, 0.1, 0.45 }, counts, 0.02)
  end)
end)

describe("a control agent", function()
  it("has A3C's RMSProp", function()
    local layer = nn.Linear { inputs = 1, outputs = 1, bias = false, gain = 0, dtype = "float64", rng = 1 }
    networks.optimizer({ optimizer = "rmsprop", lr = 0.5, max_grad_norm = 40 }, layer):minimize(layer.weight:sum() * 3)
    support.near(-0.5 * 3 / math.sqrt(0.99 + 0.01 * 9 + 0.1), layer.weight:item())
  end)

  it("lowers its rate by each schedule", function()
    local agent = new_agent { recipe = "a3c", lr = 1e-3, lr_schedule = "root" }
    support.near(7e-5 + (1e-3 - 7e-5) / 2, 1e-3 * Options.rate_scale(agent)(7500000, 1))
    support.near(0.75, Options.rate_scale(new_agent { recipe = "a3c", lr_schedule = "linear" })(0, 251))
  end)

  it("carries an LSTM's memory across rollouts, one step at a time, as its policy does", function()
    local agent = new_agent { recipe = "lstm", directions = "exact" }
    agent.network:set_flat_parameters(random.new(1):normal(0, 0.2, { agent.network:parameter_count() }))
    local model, states, actions = new_model(agent, ALONE), { 3, 4, 8, 9 }, { 0, 2, 3, 3 }
    local seen = tensor.eye(17):index_select(1, states)
    local codes = tensor.new(actions):unsqueeze(2):eq(tensor.range(1, 4)):to("float32")
    local expected = agent.network(tensor.cat({ seen, codes }, 2):unsqueeze(2)):detach():squeeze(2)
    local rows = { model.begin(3, 0, 4), model.look(4, 2) }
    support.near(rows[2], model.begin(4, 2, 4), 1e-6)
    rows[3], rows[4] = model.look(8, 3), model.look(9, 3)
    support.near(expected, rows, 1e-5)
    support.near(rows[1], model.begin(3, 0, 4), 1e-6)

    local policy = new_policy(agent.network, agent.layout, random.new(1))
    local first = policy:act(seen:narrow(1, 1, 1))[1]
    support.near(model.look(4, first), policy:consider(seen:narrow(1, 2, 1))[1], 1e-5)
  end)

  it("acts with the chances that its policy gives", function()
    local agent = new_agent { recipe = "oc", include_primitive_options = true }
    agent.network:set_flat_parameters(random.new(2):normal { agent.network:parameter_count() })
    local policy, copies = new_policy(agent.network, agent.layout, random.new(1)), 2000
    policy:act(tensor.eye(17)[3]:expand(copies, 17))
    local seen = tensor.eye(17)[6]:expand(copies, 17)
    local expected = policy:probabilities(seen):mean(1)
    support.near(expected, tensor.one_hot(policy:act(seen), 4):mean(1), 0.025)
  end)

  it("is scored by goal, with episodes that it never played as cut off", function()
    local agent =
      new_agent { recipe = "a3c", goal_locations = { { 2, 2 }, { 2, 3 }, { 2, 4 } }, episodes_per_goal = 200 }
    local logs = {}
    for number = 1, 450 do
      logs[number] = { 1, number, 0, 0, number }
    end
    agent.history, agent.episodes = tensor.new(logs), 500
    local cut = (425.5 + 1000) / 2
    assert.same({ recovery = { 250.5, cut }, overall = { 300.5, cut } }, scores.by_goal(agent))
  end)
end)

describe("directions", function()
  it("stay with their options when eigenvectors swap or flip", function()
    local old = tensor.new({ { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }, "float64")
    local sources, cosines =
      directions.match(old, tensor.new({ { 0.6, -0.8 }, { -0.6, 0.8 }, { 1, 0 }, { -1, 0 } }, "float64"))
    assert.same({ 3, 4, 2, 1 }, sources)
    support.near({ 1, 1, 0.8, 0.8 }, cosines)
    assert.same({ 1, 2, 3, 4 }, (directions.match(old * 0, old)))
  end)

  it("earn the same by difference and by cosine, for one-hot features", function()
    local map = gridworld.Map "two_rooms"
    local _, vectors = map:eigenvectors()
    local spectrum, gains = { vectors = vectors, axes = vectors, features = tensor.eye(17, "float64") }, {}
    for index, intrinsic in ipairs { "difference", "cosine" } do
      local current = directions.new(4, map)
      directions.publish(current, spectrum, { intrinsic = intrinsic, first_eigenoption = 1 }, map)
      gains[index] = current.gains
    end
    support.near(gains[1], gains[2], 1e-7)
    support.near((vectors:get(3, 1) - vectors:get(3, 2)) / math.sqrt(2), gains[1]:get(4, 1, 2))
  end)
end)

describe("successor learners", function()
  it("update a table by the n-step return", function()
    local world = sojourn.envs.make("gridworld", { map = support.file("pair.map", "SG") }).model.world
    local learned = successors.new({ gamma = 0.5, sr_lr = 0.5, sr_rollout_steps = 2 }, world)
    learned.matrix:copy_ { { 4, 0 }, { 0, 0 } }
    learned:learner()({ 1, 2, 1 }, { 2, 4 }, 1)
    support.near({ { 3, 0.25 }, { 1, 0.5 } }, learned.matrix)
  end)

  it("decompose deep features as the SVD does, and a ring that holds every state once likewise", function()
    local learned = new_agent({ recipe = "eigenoc_dyn", features = 24 }).successors
    local _, values = learned:tabulate()
    local left, singular = sojourn.linalg.svd(values - values:mean(1))
    local expected = left:transpose():narrow(1, 1, 5)
    for _, filled in ipairs { 0, 17 } do
      learned.recent.rows:narrow(1, 1, 17):copy_(values)
      learned.recent.count[1] = filled
      local spectrum = learned:decompose()
      support.near(expected * gridworld.signs(expected), spectrum.vectors:narrow(1, 2, 5), 1e-6)
      support.near(singular:narrow(1, 1, 5), spectrum.values:narrow(1, 2, 5), 1e-6)
    end
  end)
end)
