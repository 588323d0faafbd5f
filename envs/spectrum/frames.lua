--- Framed ALOHA with reservation (Crowther and others, 1973). Time is cut into frames, and a place is one channel in
--- one slot of the frame. Each user sends once in a frame, at a random place. Once it is acknowledged there, it keeps
--- that place. Where users sense the channels, they draw among the places that carried no packet in the last frame.
local rl = require "sojourn.rl"
local tensor = require "sojourn.tensor"

local SILENCE = 1

--- A random one of the open places for each user, counted from 0; or their number, if none is open.
---@param is_open Tensor [copies, places]
---@param users integer
---@param rng Stream
---@return Tensor [copies, users]
local function draw_places(is_open, users, rng)
  local ranks = is_open:to("int64"):cumsum(2)
  local wanted = (rng:uniform({ #ranks, users }, "float64") * ranks:narrow(2, ranks:size(2), 1)):floor()
  return ranks:unsqueeze(2):le(wanted:unsqueeze(3)):sum(3)
end

---@param env envs.Env
---@param frame_for fun(users: Tensor): Tensor the slots of each copy's frame, from its number of users, as [copies, 1]
---@return rl.Rule
return function(env, frame_for)
  local copies, users, channels = env.copies, env.spaces.agents, env.model.channels
  local longest = frame_for(tensor.full({ 1, 1 }, users, "int64")):item()
  local places = tensor.range(0, longest * channels - 1)

  local function reset(rule)
    rule.place, rule.keeps = tensor.zeros({ copies, users }, "int64"), tensor.zeros({ copies, users }, "bool")
    rule.is_taken = tensor.zeros({ copies, #places }, "bool")
  end

  local function act(rule, observation)
    local state, seen = env:get_state(), observation:reshape(copies, users, -1)
    local slot, frame = state.batch.steps:unsqueeze(2), frame_for(state.users:unsqueeze(2))
    local has_begun, position = slot:gt(0), slot % frame
    -- The place is read from what the user did, which is not what the rule said if a learner is asking for advice.
    local has_won, last_position = seen:select(3, 2 * channels + 2):gt(0) & ~rule.keeps, (slot - 1) % frame
    rule.place = tensor.where(has_won, last_position * channels + state.actions - SILENCE - 1, rule.place)
    rule.keeps = (rule.keeps | has_won) & has_begun
    -- Without sensing, no channel ever shows a packet.
    local carried = seen:select(2, 1):narrow(2, channels + 2, channels):eq(0):index_select(2, places % channels + 1)
    rule.is_taken = tensor.where((places // channels):eq(last_position), carried, rule.is_taken) & has_begun

    local draws = position:eq(0) & ~rule.keeps
    if draws:any():item() then
      local drawn = draw_places(~rule.is_taken & places:lt(frame * channels), users, rule.rng)
      rule.place = tensor.where(draws, drawn, rule.place)
    end
    return tensor.where((rule.place // channels):eq(position), rule.place % channels + SILENCE + 1, SILENCE):flatten()
  end
  return rl.Rule { spaces = env.spaces, act = act, reset = reset }
end
