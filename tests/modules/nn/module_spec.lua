local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn, tensor = sojourn.nn, sojourn.tensor

local function network(seed)
  local rng = sojourn.random.new(seed)
  return nn.Sequential {
    nn.MLP { inputs = 2, hidden = { 3 }, outputs = 2, rng = rng },
    nn.GRU { inputs = 2, hidden = 1, rng = rng },
  }
end

local INPUT = { { 1, 2 } }

describe("a module", function()
  it("has PyTorch's names, in order", function()
    local expected = "0.0.weight 0.0.bias 0.2.weight 0.2.bias 1.weight_ih_l0 1.weight_hh_l0 1.bias_ih_l0 1.bias_hh_l0"
    assert.equal(expected, table.concat(select(2, network(1):parameters()), " "))
    assert.equal(9 + 8 + 15, network(1):parameter_count())
    assert.matches("nn.GRU", tostring(network(1)))
  end)

  it("hands out live parameters, and outputs that later calls leave alone", function()
    local layer = nn.Linear { inputs = 2, outputs = 1, bias = false, rng = 1 }
    local first, second = layer:parameters()[1], layer:parameters()[1]
    first:detach():fill_(1)
    local kept = layer(INPUT)
    second:detach():mul_(2)
    assert.same({ 6, 3 }, { layer(INPUT):item(), kept:item() })
  end)

  it("moves its parameters and gradients as one vector", function()
    local a, b = network(1), network(2)
    b:set_flat_parameters(a:get_flat_parameters())
    assert.is_true(a(INPUT):equal((b(INPUT))))
    a(INPUT):sum():backward()
    b:set_flat_gradients(a:get_flat_gradients())
    assert.is_true(a["1"].bias_ih_l0.grad:equal(b["1"].bias_ih_l0.grad))
    support.fails("expected a vector of 32 numbers", b.set_flat_parameters, b, { 1 })
  end)

  it("is cloned apart, and moves toward another", function()
    local a, b = network(1), network(2)
    local before, copy = a:get_flat_parameters(), a:clone()
    copy:copy_from(b, 0.25)
    support.near(before * 0.75 + b:get_flat_parameters() * 0.25, copy:get_flat_parameters(), 1e-6)
    assert.is_true(before:equal(a:get_flat_parameters()))
  end)

  it("is left as it was by weights that do not fit", function()
    local a, weights = network(1), network(2):state_dict()
    local before = a:get_flat_parameters()
    weights["1.bias_hh_l0"] = tensor.zeros(4)
    support.fails("1.bias_hh_l0 must have shape [3], got [4]", a.load_state_dict, a, weights)
    assert.is_true(before:equal(a:get_flat_parameters()))
  end)

  it("is built again from its description as JSON", function()
    local a = network(1)
    local b = nn.build(json.decode(json.encode(a:describe()))):copy_from(a)
    assert.is_true(a(INPUT):equal((b(INPUT))))
    support.fails("no module is named", nn.build, { module = "csv.Log", options = {} })
  end)

  it("of one's own finds its members, each once", function()
    local Mine = nn.define "test.Mine"
    function Mine:init(options)
      self.layers = { nn.Linear(options), nn.Linear(options) }
      self.again, self.scale = self.layers[1], tensor.ones(1):requires_grad_()
    end
    function Mine:forward(input)
      self.last = self.layers[2](self.again(input)) * self.scale
      return self.last
    end
    local mine = Mine { inputs = 2, outputs = 2, bias = false, rng = 1 }
    mine(INPUT)
    assert.same({ "layers.0.weight", "layers.1.weight", "scale" }, select(2, mine:parameters()))
  end)
end)
