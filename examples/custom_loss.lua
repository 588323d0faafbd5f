-- PPO with one more term in its loss: a price on using one action. It runs as fast as ppo itself.
--
--     sojourn run examples/custom_loss.lua price=0.5
--
-- To edit the whole algorithm instead: sojourn new experiment mine from=ppo
local sojourn = require "sojourn"
local PPO = sojourn.run.find "ppo"

local Priced = sojourn.run.define {
  name = "priced",
  extends = PPO,
  options = {
    { "action", 1, "Count", "The action that has a price." },
    { "price", 0.1, "number", "What each unit of its probability adds to the loss." },
  },
}

function Priced:loss(batch)
  local loss, terms = PPO.loss(self, batch)
  self.use = sojourn.nn.weighted_mean(terms.choice:probabilities():select(-1, self.options.action), batch.active)
  return loss + self.use * self.options.price, terms
end

function Priced:iterate(iteration)
  local row = PPO.iterate(self, iteration)
  row.use = self.use -- a new column of metrics.csv
  return row
end

return Priced
