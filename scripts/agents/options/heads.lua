--- What an agent knows about a state is one row of numbers, from a table or from a network:
---
---     a value for each option and primitive | 4 logits for each option | termination logits | mixed values
---
--- The flat agent has one option that never ends, and only `eoc` has mixed values. A primitive is an option that makes
--- one move and ends. A row may be a list or a tensor.
local exp = math.exp

--- Each field but the counts is the position just before that part.
---@class options.Heads
---@field options integer
---@field choices integer options and primitives
---@field terminations? integer
---@field mixed? integer
---@field width integer

local heads = {}

---@param agent "a3c"|"oc"|"eoc"
---@param options integer
---@param primitives boolean
---@return options.Heads
function heads.new(agent, options, primitives)
  if agent == "a3c" then return { options = 1, choices = 1, width = 5 } end
  local choices = options + (primitives and 4 or 0)
  return {
    options = options,
    choices = choices,
    terminations = choices + 4 * options,
    mixed = agent == "eoc" and choices + 5 * options or nil,
    width = choices + (agent == "eoc" and 6 or 5) * options,
  }
end

--- The position just before an option's logits.
---@param layout options.Heads
---@param option integer
---@return integer
function heads.logits(layout, option) return layout.choices + 4 * (option - 1) end

--- The chances of an option's four moves.
---@param layout options.Heads
---@param row number[]
---@param option integer
---@param chances? number[] a list to fill, in place of a new one
---@return number[] chances
function heads.probabilities(layout, row, option, chances)
  chances = chances or {}
  if option > layout.options then
    for move = 1, 4 do
      chances[move] = move == option - layout.options and 1 or 0
    end
    return chances
  end
  local at = heads.logits(layout, option)
  local up, right, down, left = row[at + 1], row[at + 2], row[at + 3], row[at + 4]
  local largest = math.max(up, right, down, left)
  up, right, down, left = exp(up - largest), exp(right - largest), exp(down - largest), exp(left - largest)
  local sum = up + right + down + left
  chances[1], chances[2], chances[3], chances[4] = up / sum, right / sum, down / sum, left / sum
  return chances
end

--- The chance that an option ends on arriving in the state.
---@param layout options.Heads
---@param row number[]
---@param option integer
---@return number
function heads.termination(layout, row, option)
  if not layout.terminations then return 0 end
  return option > layout.options and 1 or 1 / (1 + exp(-row[layout.terminations + option]))
end

--- The value of choosing an option epsilon-greedily.
---@param layout options.Heads
---@param row number[]
---@param epsilon number
---@return number
function heads.value(layout, row, epsilon)
  local best, sum = -math.huge, 0
  for option = 1, layout.choices do
    local value = row[option]
    best, sum = value > best and value or best, sum + value
  end
  return (1 - epsilon) * best + epsilon * sum / layout.choices
end

--- The options of the highest value.
---@param layout options.Heads
---@param row number[]
---@return integer[]
function heads.best_options(layout, row)
  local best, tied = row[1], { 1 }
  for option = 2, layout.choices do
    local value = row[option]
    if value > best then
      best, tied = value, { option }
    elseif value == best then
      tied[#tied + 1] = option
    end
  end
  return tied
end

--- Epsilon-greedy, with ties broken at random.
---@param layout options.Heads
---@param row number[]
---@param epsilon number
---@param rng Stream
---@return integer option
function heads.choose_option(layout, row, epsilon, rng)
  if rng:uniform() < epsilon then return rng:integer(layout.choices) end
  local tied = heads.best_options(layout, row)
  return tied[#tied > 1 and rng:integer(#tied) or 1]
end

return heads
