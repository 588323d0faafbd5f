--- Keeps the copies of a Gymnasium env in Python in step with their instances here.
---
--- A Python object cannot be saved, so an instance holds the seed of its episode and the actions so far, with a hash of
--- both, its `trail`. Where that is not the trail that Python has followed, as after a resume or `set_state`, Python
--- plays the episode again up to that point.
local class = require "sojourn.core.class"
local connect = require "sojourn.envs.gym.connection"
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local remarks = require "sojourn.core.remarks"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

--- Each purpose has so many seeds of its own. All are below 2^31, which is what some envs take.
local SEEDS, PURPOSES = 700000001, { training = 0, validation = 1, test = 2 }

local ENDINGS = { [0] = false, true, "truncated" }

---@class gym.Driver
---@field described table What Python has said of the env.
---@field private env envs.Env
---@field private instances envs.Definition[]
---@field private numbers table<envs.Definition, integer>
---@field private first_seed integer
---@field private connection gym.Connection
---@field private batch integer Its number in Python.
---@field private trails table<integer, integer> By copy, the one that Python has followed.
---@field private outcomes table Of the step that is being made, as lists by copy.
---@field private firsts table<integer, table> By copy, the start of an episode that Python has begun unasked.
---@overload fun(env: envs.Env, instances: envs.Definition[]): gym.Driver
local Driver = class.define "gym.Driver"
Driver.__constant = true

function Driver:__gc()
  if self.connection then table.insert(self.connection.dropped, self.batch) end
end

---@private
---@param request table
---@return table
function Driver:ask(request)
  request.batch = self.batch
  local reply = self.connection:ask(request)
  if not reply.problem then return reply end
  self.trails = {}
  return fail("%s: %s", self.env.name, reply.problem)
end

--- Has Python make the env, unless a process that still runs has done so.
---@private
function Driver:open()
  if self.connection and self.connection:is_open() then return end
  local options, declaration = self.env.options, self.env.definition.declaration
  self.connection, self.trails, self.firsts = connect(options.python), {}, {}
  self.connection.batches = self.connection.batches + 1
  self.batch = self.connection.batches
  local source = declaration.path or declaration.name
  self.described = self:ask { method = "open", source = source, kwargs = options.kwargs, max_steps = options.max_steps }
end

function Driver:init(env, instances)
  self.env, self.instances, self.numbers = env, instances, {}
  for number, instance in ipairs(instances) do
    self.numbers[instance] = number
  end
  self.first_seed = random.new(env.options.seed, "env", "gym"):integer(SEEDS)
  self:open()
  if not self.described.repeats then
    remarks.add(
      "%s plays differently from the same seed, so policies do not meet the same luck and runs do not repeat. Draw "
        .. "from self.np_random, and call super().reset(seed=seed).",
      env.name
    )
  end
end

---@private
---@param episode integer
---@return integer
function Driver:seed_of(episode)
  local purpose = PURPOSES[self.env.options.purpose]
  return 3 * ((self.first_seed + episode) % SEEDS) + purpose
end

--- Brings each copy in Python to where its instance is.
---@param only_new? boolean whether to leave all but those whose episodes have yet to start
function Driver:catch_up(only_new)
  self:open()
  local behind = tables.filter(self.instances, function(each)
    if only_new and each.observation then return false end
    return self.trails[self.numbers[each]] ~= each.trail
  end)
  if not behind[1] then return end
  local copies, spaces = tables.map(behind, function(each) return self.numbers[each] end), self.env.spaces
  local reply = self:ask {
    method = "replay",
    copies = copies,
    seeds = tables.pluck(behind, "seed"),
    histories = tables.pluck(behind, "history"),
    width = #(spaces.groups or spaces.low or { 1 }),
  }
  local observations, masks = reply.observations:totable(), reply.masks and reply.masks:totable() or {}
  for index, instance in ipairs(behind) do
    if instance.observation and not tables.equal(instance.observation, observations[index]) then
      remarks.add("%s did not come back to a saved state, so its episode went on from another.", self.env.name)
    end
    instance.observation, instance.legal = observations[index], masks[index]
    self.trails[copies[index]], self.firsts[copies[index]] = instance.trail, nil
  end
end

--- An instance's `reset`. Its observation waits until it is wanted, so that all the copies can start together.
---@param instance envs.Definition
---@param episode integer
function Driver:begin(instance, episode)
  local number, seed = self.numbers[instance], self:seed_of(episode)
  local first = self.firsts[number] and self.firsts[number].seed == seed and self.firsts[number] or {}
  instance.seed, instance.trail, instance.history, instance.figures = seed, seed, {}, nil
  instance.observation, instance.legal = first.observation, first.legal
  self.trails[number], self.firsts[number] = first.seed, nil
  instance.episode = episode
end

--- Makes a step of all the copies in Python. Each instance then takes its part with `take_outcome`.
---@param actions Tensor that the batch has checked
function Driver:step(actions)
  self:catch_up()
  local seeds = tables.map(self.instances, function(each) return self:seed_of(each.episode + #self.instances) end)
  self.trails, self.firsts = {}, {}
  local reply = self:ask {
    method = "step",
    actions = actions:reshape(#self.instances, -1),
    next_seeds = tensor.new(seeds, "int64"),
  }
  local outcomes = tables.map_values(reply, function(each) return tensor.is_tensor(each) and each:totable() or each end)
  outcomes.figures, outcomes.masks, outcomes.first_masks = {}, outcomes.masks or {}, outcomes.first_masks or {}
  for _, metric in ipairs(outcomes.metrics) do
    local number, name, value = table.unpack(metric)
    outcomes.figures[number] = tables.merge(outcomes.figures[number], { [name] = text.to_number(value) })
  end
  local ended = 0
  for number, ending in ipairs(outcomes.endings) do
    if ENDINGS[ending] then
      ended = ended + 1
      self.firsts[number] =
        { seed = seeds[number], observation = outcomes.first_observations[ended], legal = outcomes.first_masks[ended] }
    end
  end
  self.outcomes = outcomes
end

---@param instance envs.Definition
---@param action number
local function note(instance, action)
  instance.history[#instance.history + 1] = action
  instance.trail = (instance.trail + 1) * 6364136223846793005 + string.unpack("j", string.pack("n", action))
  instance.trail = instance.trail ~ instance.trail >> 32
end

--- An instance's `step`.
---@param instance envs.Definition
---@param action number|number[]
---@return number reward
---@return boolean|"truncated" ending
function Driver:take_outcome(instance, action)
  local number, outcomes = self.numbers[instance], self.outcomes
  for _, part in ipairs(type(action) == "table" and action or { action }) do
    note(instance, part --[[@as number]])
  end
  instance.observation, instance.legal = outcomes.observations[number], outcomes.masks[number]
  instance.figures = outcomes.figures[number] or instance.figures
  self.trails[number] = not self.firsts[number] and instance.trail or nil
  return outcomes.rewards[number], ENDINGS[outcomes.endings[number]]
end

--- The actions of one of the rules in the env's file.
---@param name string
---@return Tensor
function Driver:act(name)
  self:catch_up()
  local actions, spaces = self:ask({ method = "act", rule = name }).actions, self.env.spaces
  return (spaces.groups or spaces.low) and actions or actions:flatten()
end

return Driver
