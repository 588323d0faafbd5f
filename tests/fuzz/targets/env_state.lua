-- The state of an env written in C, streams included, as a checkpoint holds it: a line for each field.
local envs = require "sojourn.envs"
local fuzz = require "tests.fuzz"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local SMALL = {
  cartpole = {},
  pendulum = {},
  queueing = {},
  service = { max_jobs = 12, max_time = 200 },
  spectrum = {},
  loadbalance = { preset = "example2", episode_jobs = 6 },
  migration = { cols = 2, rows = 2, slots = 3 },
}

local made = {}

local function seed_of(name)
  made[name] = envs.make(name, SMALL[name])
  fuzz.play(made[name])
  local lines, state = { name }, made[name].batch:get_state()
  for _, field in ipairs(tables.sorted_keys(state)) do
    lines[#lines + 1] = field .. " " .. table.concat(tables.map(state[field]:flatten():totable(), text.exact), " ")
  end
  return table.concat(lines, "\n")
end

return {
  seeds = tables.map(tables.sorted_keys(SMALL), seed_of),
  run = function(bytes)
    local env = made[bytes:match("^%l*")]
    if not env then return end
    env:reset { inputs = { 1 } }
    local state = env.batch:get_state()
    for field, words in bytes:gmatch("\n(%S+)([^\n]*)") do
      local values = {}
      for word in words:gmatch("%S+") do
        values[#values + 1] = text.to_number(word)
      end
      state[field] = state[field] and tensor.new(values, state[field].dtype):reshape(state[field].shape)
    end
    fuzz.play(env, env.batch:set_state(state))
    env:render()
  end,
}
