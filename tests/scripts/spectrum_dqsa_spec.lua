local Spectrum = require "sojourn.experiments.spectrum"
local dqsa = require "sojourn.agents.spectrum.dqsa"
local reference = require "tests.envs.spectrum.reference"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local envs, nn, random, rl, tensor = sojourn.envs, sojourn.nn, sojourn.random, sojourn.rl, sojourn.tensor

-- Our parameters by the reference's names. Its matrices are the transposes of ours.
local NAMES = {
  Wx = "0.weight_ih_l0",
  Wh = "0.weight_hh_l0",
  b = "0.bias_ih_l0",
  V1 = "1.0.0.weight",
  v1 = "1.0.0.bias",
  V2 = "1.0.2.weight",
  v2 = "1.0.2.bias",
  A1 = "1.1.0.weight",
  a1 = "1.1.0.bias",
  A2 = "1.1.2.weight",
  a2 = "1.1.2.bias",
}

local function small_network(dtype, seed)
  return dqsa.network(
    { inputs = 6, actions = 3, hidden = { 4 }, head_hidden = { 3 }, dtype = dtype },
    random.new(seed or 1)
  )
end

describe("the DQSA update", function()
  local expected = {}
  for _, row in ipairs(reference.rows("update")) do
    expected[row.name] = tensor.new(reference.numbers(row.values), "float64"):reshape(reference.numbers(row.shape))
  end
  local function like(parameter, name) return expected[name]:transpose():reshape(parameter.shape) end

  for dtype, tolerance in pairs { float64 = 1e-8, float32 = 1e-5 } do
    it("gives the reference values, targets, loss and gradients in " .. dtype, function()
      local networks = { online = small_network(dtype), target = small_network(dtype) }
      for role, network in pairs(networks) do
        for theirs, ours in pairs(NAMES) do
          local parameter = network:state_dict()[ours]
          parameter:detach():copy_(like(parameter, role .. "." .. theirs))
        end
      end
      local case = reference.cases().two_channels
      local env = envs.make("spectrum", case.options)
      local rollout = rl.Collector(env, reference.player(case, env.spaces)):collect(case.T)
      local episodes = rl.prepare(rollout, { gamma = expected.gamma:item() })
      episodes.actions = episodes.actions:to("int64")

      local loss, targets = Spectrum.loss(networks.online, networks.target, episodes, 1)
      loss:backward()
      support.near(expected.q:narrow(1, 1, case.T), networks.online(episodes.observations):detach(), tolerance)
      support.near(expected.y, targets, tolerance)
      support.near(expected.loss:item(), loss:item(), tolerance)
      for theirs, ours in pairs(NAMES) do
        local parameter = networks.online:state_dict()[ours]
        support.near(like(parameter, "grad." .. theirs), parameter.grad, tolerance, theirs)
        assert.is_nil(networks.target:state_dict()[ours].grad)
      end
    end)
  end

  it("learns from present users alone", function()
    local central, target = small_network("float64", 1), small_network("float64", 2)
    local function loss_with(options, padding)
      local env = envs.make("spectrum", tables.merge(options, { channels = 2, slots = 2 }))
      local case = { actions = { tables.join({ 2, 1 }, padding), tables.join({ 3, 3 }, padding) } }
      local collector = rl.Collector(env, reference.player(case, env.spaces))
      collector.observation, collector.info = env:set_state { users = 2 }
      local episodes = rl.prepare(collector:collect(2), { gamma = 0.5 })
      episodes.actions = episodes.actions:to("int64")
      return Spectrum.loss(central, target, episodes, 1):item()
    end
    support.near(loss_with({ users = 2 }, {}), loss_with({ min_users = 2, max_users = 4 }, { 2, 3 }))
  end)

  it("counts users with the same experience as often as they occur", function()
    local central, target = small_network("float64", 1), small_network("float64", 2)
    local env = envs.make("spectrum", { channels = 2, slots = 2, copies = 40, mode = "ack" })
    local episodes = rl.prepare(rl.Collector(env, env:baseline("aloha")):collect(2), { gamma = 0.5 })
    local total = 0
    for row = 1, env.rows do
      local alone = {}
      for name, values in pairs(episodes) do
        alone[name] = tensor.is_tensor(values) and values:narrow(2, row, 1) or nil
      end
      total = total + Spectrum.loss(central, target, alone, 1):item()
    end
    local loss, targets = Spectrum.loss(central, target, episodes, 1)
    assert.is_true(targets:size(2) < env.rows)
    support.near(total / env.rows, loss:item())
  end)

  it("puts further hidden layers before the LSTM", function()
    local network = dqsa.network({ inputs = 4, actions = 2, hidden = { 5, 6, 7 }, head_hidden = {} }, random.new(1))
    assert.equal(5 * 5 + 6 * 6 + 4 * 7 * (6 + 7 + 1) + 3 * 8, network:parameter_count())
    assert.same({ 9, 3, 2 }, network(tensor.ones { 9, 3, 4 }).shape)
  end)

  it("starts with Glorot's weights and an open forget gate", function()
    local network = dqsa.network({ inputs = 4, actions = 2, hidden = { 100 }, head_hidden = { 10 } }, random.new(1))
    assert.equal(44353 - 300, network:parameter_count()) -- the original's, less its peepholes
    local weights = network:state_dict()
    for name, reach in pairs { Wx = 6 / 404, Wh = 6 / 500, A1 = 6 / 110 } do
      assert.near(math.sqrt(reach), weights[NAMES[name]]:abs():max():item(), 0.002)
    end
    assert.same({ 0, 100, 0, 0 }, (weights["0.bias_ih_l0"] + weights["0.bias_hh_l0"]):reshape(4, 100):sum(2):totable())
  end)
end)

describe("the DQSA exploration", function()
  it("is the softmax of the whole network's values", function()
    local network, observation = small_network(), random.new(3):uniform { 5, 6 }
    local policy = dqsa.policy(network, { actions = 3 }, nil, random.new(1))
    dqsa.set_inverse_temperature(policy, 4)
    local weights = (network(observation):detach() * 4):exp()
    support.near(weights / weights:sum(2, true), policy:probabilities(observation), 1e-6)
  end)

  it("gives the reference probabilities, whose inverse gives the reference actions", function()
    for _, row in ipairs(reference.rows("explore")) do
      local values = reference.numbers(row.q)
      local spaces = { actions = #values }
      local same = nn.Activation { name = "none" }
      local policy = dqsa.policy(nn.Sequential { same, nn.Concat { same, same } }, spaces, nil, random.new(1))
      dqsa.set_inverse_temperature(policy, row.beta)
      local explorer = rl.EpsilonGreedy(policy, spaces, 2)
      explorer.epsilon = row.alpha
      local chances = explorer:probabilities(tensor.new { values }, {})[1]
      support.near(reference.numbers(row.p), chances, values[1] > 900 and 1e-3 or 1e-5)
      assert.equal(row.action, chances:cumsum(1):le(row.u):sum():item())

      local drawn = explorer:act(tensor.new({ values }):expand(10000, #values), {})
      support.near(chances, tensor.one_hot(drawn, #values):mean(1), 0.015)
    end
  end)
end)

describe("the DQSA schedules", function()
  local function values_of(changes, updates)
    local options = { iterations = 10, updates = 4, lr = 8, final_lr = 2, lr_span = 0.5 }
    local schedule = sojourn.run.find("spectrum").schedule({ options = tables.merge(options, changes) }, "lr")
    return tables.map(updates, function(update) return schedule(update) end)
  end

  it("take each shape", function()
    local updates = { 0, 10, 20, 1000 }
    support.near({ 8, 8, 8, 8 }, values_of({ lr_schedule = "constant" }, updates))
    support.near({ 8, 5, 2, 2 }, values_of({ lr_schedule = "linear" }, updates))
    support.near({ 8, 4, 2, 2 }, values_of({ lr_schedule = "geometric" }, updates))
    support.near({ 8, 8, 2, 2 }, values_of({ lr_schedule = "step" }, { 0, 19, 20, 1000 }))
    support.near({ 8, 4, 4, 1 }, values_of({ lr_schedule = { { 1, 0.5 }, { 3, 0.125 } } }, { 3, 4, 11, 12 }))
  end)

  it("are final at once with a span of 0", function()
    for _, kind in ipairs { "linear", "geometric", "step" } do
      assert.same({ 2 }, values_of({ lr_schedule = kind, lr_span = 0 }, { 0 }))
    end
  end)

  it("name the option that is wrong", function()
    support.fails("lr and final_lr above 0", values_of, { lr_schedule = "geometric", final_lr = 0 }, {})
    support.fails("lr_schedule must be pairs", values_of, { lr_schedule = { { 3, 1 }, { 3, 2 } } }, {})
    support.fails("see pair 1", values_of, { lr_schedule = { { 3 } } }, {})
  end)
end)
