--- A first look at an env by random episodes: what a step costs, and whether there are far too many states.
local random = require "sojourn.random"

local survey = {}

--- A unit of work is a step of about this many of Lua's instructions, of which the batch's own take some.
local INSTRUCTIONS, BATCH_INSTRUCTIONS, COUNTED_STEPS = 150, 250, 50

local EPISODE_STEPS = 60

---@param listing mdp.Listing
---@param rng Stream
---@param takes_any? boolean whether it also takes the actions that the solver leaves out
---@return string[] keys of the states that it came to
local function play(listing, rng, takes_any)
  local source, keys = listing.source, {}
  local observation, info = source.env:reset()
  while #keys < EPISODE_STEPS and not info.episodes do
    keys[#keys + 1] = source:present_key(observation, info)
    local legal = listing.actions:legal(keys[#keys])
    local actions = takes_any and legal or listing:candidates(keys[#keys], (source.env.script or {})[1])
    local outcome = { source.env:step { legal.given[actions[rng:integer(#actions)]] } }
    observation, info = outcome[1], outcome[5]
  end
  return keys
end

--- The work of one step. It counts instructions, which unlike the clock are the same in every run.
---@param listing mdp.Listing
---@return number
function survey.weigh(listing)
  local rng, steps, hundreds = random.new(1, "survey"), 0, 0
  local counting = coroutine.create(function()
    while steps < COUNTED_STEPS do
      steps = steps + #play(listing, rng, true)
    end
  end)
  debug.sethook(counting, function() hundreds = hundreds + 1 end, "", 100)
  local played, problem = coroutine.resume(counting)
  if not played then error(problem, 0) end
  return math.max(1, (100 * hundreds / steps - BATCH_INSTRUCTIONS) / INSTRUCTIONS)
end

--- A low estimate of the number of states, from how seldom episodes meet in their later halves.
---@param listing mdp.Listing
---@param samples integer
---@return number
function survey.count_states(listing, samples)
  local rng, visitors, visits, meetings = random.new(2, "survey"), {}, 0, 0
  for episode = 1, samples do
    local keys = play(listing, rng)
    listing.spent = listing.spent + #keys * (3 + listing.source.weight)
    for step = #keys // 2 + 1, #keys do
      local earlier = visitors[keys[step]]
      visits = visits + (earlier == episode and 0 or 1)
      meetings = meetings + (earlier and earlier ~= episode and 1 or 0)
      visitors[keys[step]] = episode
    end
    if meetings > 200 then break end
    if visits >= samples or listing.spent > listing.limit / 2 then break end
  end
  return visits ^ 2 / (2 * (meetings + 2 * math.sqrt(meetings) + 3))
end

return survey
