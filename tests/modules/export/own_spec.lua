-- Exporting a policy that holds a module of the user's, and exporting it as it was scored.
local compiled = require "tests.modules.export.compiled"
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local nn, store = sojourn.nn, sojourn.store

local TINY = { iterations = 1, copies = 2, rollout_steps = 8, validation_episodes = 2, ["eval.episodes"] = 2 }

-- The module is the one in the manual.
local SCRIPT = [[
local sojourn = require "sojourn"
local nn = sojourn.nn
%s
local Stack = nn.define "Stack"
function Stack:init(options)
  self.rng = options.rng
  self.layers = { Gate { size = 4, rng = 1 }, nn.Linear { inputs = 4, outputs = options.outputs, rng = 2 } }
end
function Stack:forward(input) return self.layers[2]((self.layers[1](input))) end
function Stack:emit_c(program, input) return program:emit(self.layers[2], program:emit(self.layers[1], input)) end

local Gated = sojourn.run.define { name = "gated", extends = "ppo" }
function Gated:network(_, outputs) return Stack { outputs = outputs, rng = self.rng:split("unused") } end
return Gated
]]

describe("a policy with modules of the user's", function()
  local script, run
  setup(function()
    local gate = files.read("docs/extending.md"):match("```lua\n(local Gate.-)```")
    script = support.file("gated.lua", SCRIPT:format(gate))
    run = support.train(script, TINY)
  end)

  it("gives its tensors, and no others, to a process that knows no class", function()
    local outcome = support.command { "export", run.path, "format=safetensors" }
    assert.equal(0, outcome.status, outcome.stderr)
    local expected, exported = run:policy():state_dict(), store.load(outcome.folder .. "/policy.safetensors")
    assert.same(tables.sorted_keys(expected), tables.sorted_keys(exported))
    support.near(expected["network.layers.0.layer.weight"], exported["network.layers.0.layer.weight"], 0)
  end)

  it("gives C once it is told the script, and until then says so", function()
    local outcome = support.command { "export", run.path }
    assert.same({ 2, {} }, { outcome.status, files.list(outcome.folder) })
    assert.matches("script=.*gated.lua", outcome.stderr)
    outcome = support.command { "export", run.path, "script=" .. script }
    compiled.agrees(outcome.folder, run:scored_policy(), run:make_env { copies = 10 }, 200)
  end)

  it("is refused where a class has changed the Lua whose C it inherits", function()
    local c_source = require "sojourn.export.source"
    local Doubled, Stubborn = nn.define("Doubled", nn.Linear), nn.define("Stubborn", sojourn.rl.Policy)
    function Doubled:forward(input) return nn.Linear.forward(self, input) * 2 end
    function Stubborn.act() return { 1 } end
    local sizes = { inputs = 2, outputs = 2, rng = 1 }
    support.fails(
      "network is a Doubled",
      c_source,
      sojourn.rl.Policy { network = Doubled(sizes), rng = 1 },
      { 2 },
      "p",
      {}
    )
    support.fails("it is a Stubborn", c_source, Stubborn { network = nn.Linear(sizes), rng = 1 }, { 2 }, "p", {})
  end)
end)

describe("the policy that was scored", function()
  local function exported(run, options)
    local out = sojourn.run.export(run.path, tables.merge({ out = support.folder() .. "/p.safetensors" }, options))
    local tensors, metadata = store.load(out)
    local policy = nn.build(json.decode(metadata.policy)):load_state_dict(tensors)
    assert.equal(tostring(policy.greedy), metadata.greedy)
    return policy
  end

  for _, env in ipairs { "cartpole", "pendulum" } do
    for _, greedy in ipairs { true, false } do
      it(("gets the run's score on %s, %s"):format(env, greedy and "greedy" or "drawing"), function()
        local run = support.train("ppo", tables.merge(TINY, { env = env, hidden = { 4 }, ["eval.greedy"] = greedy }))
        assert.is_false(run:policy().greedy)
        for _, policy in ipairs { run:scored_policy(), exported(run) } do
          local episodes = sojourn.rl.evaluate(run:make_env { purpose = "test", copies = 2 }, policy, { episodes = 2 })
          support.near(support.result(run, "learned", "return").value, sojourn.rl.summarize(episodes)["return"])
        end
        assert.equal(not greedy, exported(run, { greedy = not greedy }).greedy)
        local folder = files.split(sojourn.run.export(run.path, { out = support.folder() .. "/policy.c" }))
        compiled.agrees(folder, run:scored_policy(), run:make_env { copies = 10 }, 100)
      end)
    end
  end

  it("is read from the config, and from the notes only where the config lacks it", function()
    local run = support.train("ppo", tables.merge(TINY, { hidden = { 4 } }))
    for words, greedy in pairs { ["takes its likeliest action"] = true, ["draws its actions"] = false } do
      files.write(run:file("notes.txt"), "The learned policy " .. words)
      run.config.scored = nil
      assert.equal(greedy, run:scored_policy().greedy)
      run.config.scored = { greedy = not greedy }
      assert.equal(not greedy, run:scored_policy().greedy)
    end
  end)
end)
