local c_source = require "sojourn.export.source"
local compiled = require "tests.modules.export.compiled"
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, rl, tensor = sojourn.nn, sojourn.rl, sojourn.tensor

local function written(network, shape, spaces)
  local policy, folder = rl.Policy { network = network, spaces = spaces, rng = 1 }, support.folder()
  files.write(folder .. "/policy.c", c_source(policy, shape, "policy", {}))
  return folder, policy
end

describe("the C form", function()
  it("of the layers that no shipped agent uses agrees with the runtime", function()
    local Noise = sojourn.envs.define { name = "export_noise" }
    function Noise.spaces() return { observation = { 2, 3 }, actions = { 4, 2 }, max_steps = 9 } end
    function Noise:observe() return self.rng:normal({ 2, 3 }):totable() end
    function Noise.step() return 0, false end
    local branches = tables.map(
      { "relu", "leaky_relu", "squared_relu", "sigmoid", "softplus", "exp", "tanh" },
      function(name) return nn.Activation { name = name } end
    )
    local env = sojourn.envs.make("export_noise", { copies = 10 })
    local network = nn.Sequential {
      rl.Normalizer { shape = { 3 }, clip = 1 },
      nn.Concat(branches),
      nn.LayerNorm { size = 21 },
      nn.Sum { nn.Linear { inputs = 21, outputs = 4, rng = 1 }, nn.Select { columns = { 5 } } },
      nn.Dueling(),
      nn.Flatten(),
    }
    network["2"]:set_flat_parameters(sojourn.random.new(1):normal { 42 })
    local folder, policy = written(network, { 2, 3 }, env.spaces)
    compiled.agrees(folder, policy, env, 500)
  end)

  it("of a scaler, a shared scorer and ordered actions agrees with the runtime", function()
    for _, shape in ipairs { { 6 }, { 3, 2 } } do
      local Levels = sojourn.envs.define { name = "export_levels_" .. #shape }
      function Levels.spaces() return { observation = shape, actions = 7, max_steps = 9 } end
      function Levels:observe() return self.rng:integer(-3, 9, shape):totable() end
      function Levels.step() return 0, false end
      local env, is_set = sojourn.envs.make(Levels, { copies = 10 }), #shape == 2
      local samples = rl.observed(rl.Collector(env, rl.random_policy(env.spaces)):collect(20))
      local scaler = rl.fit_scaler(samples, is_set and { by_feature = true } or { categorical = { 2, 5 } })
      local network = rl.network {
        observation = is_set and { 3, scaler.width } or { scaler.width },
        outputs = 7,
        shared = is_set,
        ordered = not is_set and { 7 } or nil,
        rng = 1,
      }
      local folder, policy = written(nn.Sequential { scaler, network }, shape, env.spaces)
      compiled.agrees(folder, policy, env, 500)
    end
  end)

  it("refuses to act without a legal action or on a bad observation, and keeps its state", function()
    local embedding, memory = nn.Embedding { count = 3, size = 2, rng = 1 }, nn.GRU { inputs = 2, hidden = 2, rng = 1 }
    local printed = compiled.run(
      written(nn.Sequential { embedding, nn.Flatten(), memory }, { 1 }),
      [[
      #include <stdio.h>
      #include <string.h>
      #include "policy.c"
      int main(void) {
          const float seen[] = {3, 4, 0, 1.5f, NAN, 1};
          const bool second[] = {false, true}, none[] = {false, false};
          policy_state state, before;
          policy_reset(&state);
          for (int i = 0; i < 6; i++) {
              int action = 0;
              before = state;
              bool acted = policy_act(&state, seen + i, i < 5 ? second : none, NULL, &action);
              printf("%d%d%d ", acted, action, memcmp(&before, &state, sizeof state) != 0);
          }
      }]]
    )
    assert.equal("121 000 000 000 000 000 ", printed)
  end)

  it("is refused for what it cannot hold, by name", function()
    local function linear(inputs) return nn.Linear { inputs = inputs, outputs = 2, rng = 1 } end
    support.fails("network.1 is a Mine", written, nn.Sequential { linear(2), nn.define("Mine")() }, { 2 })
    support.fails("network cannot take an input of shape [2]", written, linear(3), { 2 })
    support.fails("network cannot take an input of shape [2]", written, nn.Select { columns = { 3 } }, { 2 })
    support.fails("gives 2 numbers for the groups [2, 2]", written, linear(2), { 2 }, { groups = { 2, 2 } })
    local broken = linear(2)
    broken:set_flat_parameters(tensor.full(6, math.huge))
    support.fails("network.weight holds numbers that are not finite", written, broken, { 2 })
  end)
end)

describe("sojourn export", function()
  local run
  local function train(options)
    local tiny = { env = "cartpole", hidden = { 4 }, iterations = 1, copies = 2, rollout_steps = 8 }
    return support.train("ppo", tables.merge(tiny, { validation_episodes = 2, ["eval.episodes"] = 2 }, options))
  end
  setup(function() run = train {} end)

  it("links two checkpoints into one program under their own names", function()
    local folder = support.folder()
    assert.equal(0, support.command({ "export", run.path, "name=before", "checkpoint=0" }, folder).status)
    assert.equal(0, support.command({ "export", run.path, "name=after" }, folder).status)
    local main = [[
      #include <stdio.h>
      #define BEFORE_DECLARATIONS_ONLY
      #define AFTER_DECLARATIONS_ONLY
      #include "before.c"
      #include "after.c"
      int main(void) {
          float seen[AFTER_OBSERVATION_SIZE] = {1, 0, -1, 2}, first[BEFORE_OUTPUTS], second[AFTER_OUTPUTS];
          before_outputs(NULL, seen, first);
          after_outputs(NULL, seen, second);
          printf("%.9g %.9g", (double)first[0], (double)second[0]);
      }]]
    local first, second = compiled.run(folder, main, "before.c after.c"):match("(%S+) (%S+)")
    assert.are_not.equal(first, second)
    support.near(run:policy(0)({ { 1, 0, -1, 2 } })[1][1], tonumber(first), 1e-6)
    support.near(run:policy()({ { 1, 0, -1, 2 } })[1][1], tonumber(second), 1e-6)
  end)

  it("keeps a path inside the header comment", function()
    local odd = train { out = support.folder() .. "/a*/\n#error out\n/*??/\n\\\n$code %s \u{202E}\xFF*" }
    local folder = support.folder()
    local header = files.read(sojourn.run.export(odd.path, { out = folder .. "/policy.c" })):match("^(.-)%*/")
    assert.matches("#error out.*ACTIONS COUNT FROM 1", header)
    assert.equal("", compiled.run(folder, '#include "policy.c"\nint main(void) { return 0; }\n'))
  end)

  it("says how the run was scored", function()
    for greedy, words in pairs { [true] = "likeliest", [false] = "drawn" } do
      local out = sojourn.run.export(train({ ["eval.greedy"] = greedy }).path, { out = support.folder() .. "/p.c" })
      assert.matches("scores it on [its ]*" .. words, (files.read(out):gsub("\n %*", "")))
    end
  end)

  it("replaces a file only when told to", function()
    local path = support.file("policy.c", "mine")
    local outcome = support.command { "export", run.path, "out=" .. path }
    assert.same({ 2, "mine" }, { outcome.status, files.read(path) })
    assert.matches("exists already", outcome.stderr)
    assert.equal(0, support.command({ "export", run.path, "out=" .. path, "--overwrite" }).status)
    assert.matches("policy_act", files.read(path))
  end)

  it("names what is wrong, and writes nothing", function()
    for word, message in pairs {
      ["format=onnx"] = "safetensors",
      ["formt=c"] = "did you mean format",
      ["name=2x"] = "name must be a letter",
      ["checkpoint=7"] = "has no checkpoint 7",
      ["out=."] = "is a folder",
      ["out=no/policy.c"] = "cannot write no/policy.c",
    } do
      local outcome = support.command { "export", run.path, word }
      assert.same({ 2, {} }, { outcome.status, files.list(outcome.folder) })
      assert.matches(message, outcome.stderr, 1, true)
    end
  end)
end)
