--- Radios that share a few channels and cannot exchange messages (Naparstek and Cohen, 2019).
local baselines = require "sojourn.envs.spectrum.baselines"
local compiled = require "sojourn.envs.compiled"
local fail = require "sojourn.core.fail"
local numbered = require("sojourn.envs.names").numbered
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local LARGEST_COUNT = 10000
local CAPACITY_LIMIT = 1e30 -- observations are float32

local Spectrum = compiled.define("spectrum", {
  metric = { name = "throughput", direction = "higher", also = { "jain" } },
  scoring = {
    report = function(trial)
      local env, model = trial.env, trial.env.model
      local users = model.min_users < model.max_users and model.min_users .. " to " .. model.max_users
        or model.max_users
      local format = "Episodes of %d slots in mode %s, with users: %s and channels: %d."
      trial.scores:note(format, env.spaces.max_steps, env.options.mode, users, model.channels)
    end,
  },
})

Spectrum.baselines = baselines

--- Settles `min_users`, `max_users`, `channels` and `capacities` on `self`.
function Spectrum:setup()
  local options = self.options
  if (options.min_users == nil) ~= (options.max_users == nil) then
    fail("spectrum: give both min_users and max_users, or users alone")
  end
  self.min_users, self.max_users = options.min_users or options.users, options.max_users or options.users
  if options.min_users then self:note_unused({ "users" }, "with min_users and max_users") end
  if options.reward ~= "sum" then self:note_unused({ "collision_penalty" }, "without reward=sum") end
  if options.reward ~= "competitive" then self:note_unused({ "collision_cost" }, "without reward=competitive") end
  if self.min_users > self.max_users then
    fail("spectrum: min_users must be at most max_users, got %d and %d", self.min_users, self.max_users)
  end

  self.channels = options.channels or options.capacities and math.max(1, #options.capacities) or 1
  if math.max(self.max_users, self.channels) > LARGEST_COUNT then
    fail("spectrum: users and channels must be at most %d, got %d and %d", LARGEST_COUNT, self.max_users, self.channels)
  end
  self.capacities = options.capacities or tensor.ones(self.channels):totable()
  if #self.capacities ~= self.channels then
    fail(
      "spectrum: capacities must have an entry for each of %d channels, got %s",
      self.channels,
      text.show(self.capacities)
    )
  end
  for _, capacity in ipairs(self.capacities) do
    if capacity > CAPACITY_LIMIT or capacity < 1 / CAPACITY_LIMIT then
      fail("spectrum: capacities must be from %g to %g, got %g", 1 / CAPACITY_LIMIT, CAPACITY_LIMIT, capacity)
    end
  end
end

local spaces_in_c = Spectrum.spaces

---@return envs.Spaces.options
function Spectrum:spaces()
  local sent, open = numbered("sent_on_%d", self.channels), numbered("capacity_%d", self.channels)
  return tables.merge(spaces_in_c(self), {
    observation_names = tables.join({ "was_silent" }, sent, open, { "acknowledged" }),
    action_names = tables.join({ "stay silent" }, numbered("send on channel %d", self.channels)),
  })
end

--- What each user did in the last slot, and what it has delivered.
---@param state table
---@return string
function Spectrum.render(_, state)
  local loads, rows = {}, { { "user", "slot " .. state.batch.steps, "delivered" } }
  for user = 1, state.users do
    loads[state.actions[user]] = (loads[state.actions[user]] or 0) + 1
  end
  for user = 1, state.users do
    local action = state.actions[user]
    local deed = action == 1 and "silent" or "-"
    if action > 1 then deed = ("%s on channel %d"):format(loads[action] == 1 and "sent" or "collided", action - 1) end
    rows[user + 1] = { tostring(user), deed, ("%g"):format(state.delivered[user]) }
  end
  return text.columns(rows)
end

return Spectrum
