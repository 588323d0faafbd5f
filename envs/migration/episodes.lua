--- Single episodes, as a policy plays them.
local csv = require "sojourn.csv"
local random = require "sojourn.random"
local rl = require "sojourn.rl"

---@class sojourn.envs.migration
local migration = {}

--- The hosts that a policy picks in an episode.
---@param env envs.Env of one copy
---@param policy rl.Policy|rl.Rule
---@param episode Count
---@return integer[]
function migration.hosts(env, policy, episode)
  local hosts = {}
  rl.play(env, policy, {
    inputs = { episode },
    rng = random.new(env.options.seed, "episode", episode),
    watch = function(step) hosts[#hosts + 1] = math.tointeger(step.actions:item()) end,
  })
  return hosts
end

--- Writes an episode as a file that `system_info=` replays, with a policy's actions.
---@param path string
---@param env envs.Env of one copy
---@param policy rl.Policy|rl.Rule
---@param episode Count
function migration.write_episode(path, env, policy, episode)
  local hosts = migration.hosts(env, policy, episode)
  env:reset { inputs = { episode } }
  local rows, columns = env.model:system_info(env:get_state())
  for slot, row in ipairs(rows) do
    row.action = hosts[slot]
  end
  csv.write(path, rows, { columns = columns })
end

return migration
