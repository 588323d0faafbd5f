-- Against steps that Gymnasium 1.2.3 made. Its actions count from 0.
local sojourn = require "sojourn"
local support = require "tests.support"

local function replay(name, fields, action_of)
  local rows, env = sojourn.csv.read(support.fixture("classic/" .. name .. ".csv")), sojourn.envs.make(name)
  local function state_of(row)
    local state = {}
    for field, column in pairs(fields) do
      state[field] = row[column]
    end
    return state
  end
  local endings = 0
  for index, row in ipairs(rows) do
    if row.step > 0 then
      local before = state_of(rows[index - 1])
      before.batch = { steps = row.step - 1 }
      env:set_state(before)
      local _, reward, terminated, truncated, info = env:step { action_of(row.action) }
      support.near(row.reward, reward[1], 1e-12)
      assert.same({ row.terminated == 1, row.truncated == 1 }, { terminated[1], truncated[1] })
      if info.episodes then
        endings = endings + 1
        support.near(env:set_state(state_of(row)), info.final_observation, 1e-6)
      else
        local state = env:get_state()
        for field, value in pairs(state_of(row)) do
          assert.near(value, state[field][1], 1e-12)
        end
      end
    end
  end
  return endings
end

describe("a classic env", function()
  it("cartpole steps as Gymnasium's does", function()
    local fields = { position = "x", velocity = "x_dot", angle = "theta", angular_velocity = "theta_dot" }
    assert.equal(7, replay("cartpole", fields, function(action) return action + 1 end))
  end)

  it("pendulum steps as Gymnasium's does", function()
    local fields = { angle = "theta", angular_velocity = "theta_dot" }
    assert.is_true(replay("pendulum", fields, function(action) return action end) >= 1)
  end)

  it("starts within its ranges", function()
    local starts = sojourn.envs.make("cartpole", { copies = 2000 }):reset()
    support.near({ -0.05, 0.05 }, { starts:min():item(), starts:max():item() }, 1e-3)
    local env = sojourn.envs.make("pendulum", { copies = 2000 })
    env:reset()
    local state = env:get_state()
    support.near({ -math.pi, 1 }, { state.angle:min():item(), state.angular_velocity:max():item() }, 1e-2)
  end)
end)
