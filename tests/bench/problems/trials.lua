-- A firm may test a new product on up to 30 customers, at a price for each test, and then launches it or drops it. All
-- of the gain comes at the end. It has no rule to start from.
local Trials = require("sojourn").envs.define { name = "trials" }

local TEST, LAUNCH, MOST_TESTS, PRICE = 1, 2, 30, 0.0015

function Trials.spaces() return { observation = 2, actions = 3 } end

function Trials:reset()
  self.likes, self.dislikes = 0, 0
end

function Trials:observe() return { self.likes, self.dislikes } end

function Trials:mask() return { self.likes + self.dislikes < MOST_TESTS, true, true } end

function Trials:step(action)
  local belief = (self.likes + 1) / (self.likes + self.dislikes + 2)
  if action ~= TEST then return action == LAUNCH and belief or 0.55, true end
  if self.rng:uniform() < belief then
    self.likes = self.likes + 1
  else
    self.dislikes = self.dislikes + 1
  end
  return -PRICE, false
end

return Trials
