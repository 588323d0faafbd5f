-- The layers that no shipped agent uses, from a checkpoint to C.
local compiled = require "tests.modules.export.compiled"
local sojourn = require "sojourn"
local support = require "tests.support"
local nn = sojourn.nn

describe("a checkpoint gives C that agrees with the runtime for", function()
  for _, kind in ipairs { "mean", "sum", "max" } do
    it("dropout, a frozen block, attention and pooling by the " .. kind, function()
      local Layered = sojourn.run.define { name = "layered", extends = "ppo" }
      function Layered.network(_, _, outputs)
        return nn.Sequential {
          nn.Reshape { inputs = { 4 }, outputs = { 2, 2 } },
          nn.TransformerEncoderLayer({ inputs = 2, heads = 1, activation = "gelu", rng = 1 }):requires_grad_(false),
          nn.MultiheadAttention { inputs = 2, heads = 2, dropout = 0.2, rng = 2 },
          nn.Dropout { rng = 3 },
          nn.SetPool { kind = kind },
          nn.MLP { inputs = 2, hidden = { 4 }, outputs = outputs, activation = "silu", rng = 4 },
        }
      end
      local options = { iterations = 1, copies = 2, rollout_steps = 8, validation_episodes = 2, ["eval.episodes"] = 2 }
      local run = support.train(Layered, options)
      local outcome = support.command { "export", run.path }
      assert.equal(0, outcome.status, outcome.stderr)
      compiled.agrees(outcome.folder, run:scored_policy(), run:make_env { copies = 10 }, 200)
    end)
  end
end)
