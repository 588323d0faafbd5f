--- What an agent knows about a state is one row of numbers, from a table or from a network:
---
---     a value for each option and primitive | logits for each option | termination logits | mixed values
---
--- The flat agent has one option that never ends, and only `eoc` has mixed values. A primitive is an option that makes
--- one move and ends. A row may be a list or a tensor.
local exp, HUGE = math.exp, math.huge

--- Each field but the counts is the position just before that part.
---@class options.Heads
---@field moves integer
---@field options integer
---@field choices integer options and primitives
---@field terminations? integer
---@field mixed? integer
---@field width integer

local heads = {}

---@param agent "a3c"|"oc"|"eoc"
---@param options integer
---@param primitives boolean
---@param moves integer
---@return options.Heads
function heads.new(agent, options, primitives, moves)
  if agent == "a3c" then return { moves = moves, options = 1, choices = 1, width = 1 + moves } end
  local layout = { moves = moves, options = options, choices = options + (primitives and moves or 0) }
  layout.terminations = layout.choices + moves * options
  layout.mixed = agent == "eoc" and layout.terminations + options or nil
  layout.width = (layout.mixed or layout.terminations) + options
  return layout
end

--- The terms of the loss that these heads have, each at 0.
---@param layout options.Heads
---@return table<string, number>
function heads.no_losses(layout)
  local losses = { value_loss = 0, policy_loss = 0, entropy = 0 }
  losses.termination_loss, losses.mixed_value_loss = layout.terminations and 0, layout.mixed and 0
  return losses
end

--- The position just before an option's logits.
---@param layout options.Heads
---@param option any a number, or a tensor of them
---@return any
function heads.logits(layout, option) return layout.choices + layout.moves * (option - 1) end

--- The chances of an option's moves.
---@param layout options.Heads
---@param row number[]
---@param option integer
---@param chances? number[] a list to fill, in place of a new one
---@return number[] chances
function heads.probabilities(layout, row, option, chances)
  local moves, largest, sum = layout.moves, -HUGE, 0
  chances = chances or {}
  if option > layout.options then
    for move = 1, moves do
      chances[move] = move == option - layout.options and 1 or 0
    end
    return chances
  end
  local at = layout.choices + moves * (option - 1)
  for position = at + 1, at + moves do
    local logit = row[position]
    if logit > largest then largest = logit end
  end
  for move = 1, moves do
    local weight = exp(row[at + move] - largest)
    chances[move], sum = weight, sum + weight
  end
  for move = 1, moves do
    chances[move] = chances[move] / sum
  end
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
  local best, sum = -HUGE, 0
  for option = 1, layout.choices do
    local value = row[option]
    best, sum = value > best and value or best, sum + value
  end
  return (1 - epsilon) * best + epsilon * sum / layout.choices
end

--- The value of what follows a rollout's last step.
---@param layout options.Heads
---@param rollout options.Rollout
---@param epsilon number
---@return number
function heads.bootstrap(layout, rollout, epsilon)
  local last = #rollout.actions
  if rollout.won then return 0 end
  if rollout.terminated[last] then return heads.value(layout, rollout.rows[last + 1], epsilon) end
  return rollout.rows[last + 1][rollout.options[last]]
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
