-- The reference cases. Their users, slots and actions count from 0.
local sojourn = require "sojourn"
local support = require "tests.support"

local reference = {}

function reference.rows(name)
  return (sojourn.csv.read(support.fixture("spectrum/" .. name .. ".csv"), { delimiter = "," }))
end

--- The numbers of a cell that may hold several.
function reference.numbers(cell)
  local numbers = {}
  for word in tostring(cell):gmatch("%S+") do
    numbers[#numbers + 1] = tonumber(word)
  end
  return numbers
end

--- The scripted episodes by name, each with `options` for the env, `slots[t][user]` and `actions[t]`.
function reference.cases()
  local cases = {}
  for _, case in ipairs(reference.rows("cases")) do
    cases[case.case], case.slots, case.actions = case, {}, {}
    case.options = {
      users = case.N,
      channels = case.K,
      slots = case.T,
      capacities = reference.numbers(case.capacity),
      collision_penalty = case.penalty,
    }
  end
  for _, row in ipairs(reference.rows("trace")) do
    local case, slot = cases[row.case], row.t + 1
    case.slots[slot], case.actions[slot] = case.slots[slot] or {}, case.actions[slot] or {}
    case.slots[slot][row.user + 1], case.actions[slot][row.user + 1] = row, row.action + 1
  end
  return cases
end

--- A policy that plays a case's actions.
function reference.player(case, spaces)
  return sojourn.rl.Rule {
    spaces = spaces,
    reset = function(rule) rule.slot = 0 end,
    act = function(rule)
      rule.slot = rule.slot + 1
      return case.actions[rule.slot]
    end,
  }
end

return reference
