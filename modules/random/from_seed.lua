local random = require "sojourn.random"

--- The stream that an `rng` option stands for.
---@param seed Seed
---@return Stream
return function(seed)
  return math.type(seed) and random.new(seed --[[@as integer]]) or seed --[[@as Stream]]
end
