--- A shop orders every period, deliveries take some periods, and demand that finds the shelf empty is lost (Zipkin,
--- "Old and New Methods for Lost-Sales Inventory Systems", 2008). Action 1 orders nothing, action 2 one item, and so
--- on.
local sojourn = require "sojourn"
local tensor = sojourn.tensor

local Inventory = sojourn.envs.define {
  name = "inventory",
  description = "how much to order when deliveries take time and unmet demand is lost",
  objective = "average",
  reports_cost = true,
  options = {
    { "demand", "poisson", { "poisson", "geometric" }, "The distribution of a period's demand, which counts from 0." },
    { "mean_demand", 5, "Positive", "The mean demand of a period." },
    { "holding_cost", 1, "Positive", "The cost of each item that is left at the end of a period." },
    { "penalty", 4, "Positive", "The cost of each sale that is lost." },
    { "lead_time", 4, "Count", "How many periods pass between an order and its arrival on the shelf." },
  },
  scoring = { episodes = 500, validation_episodes = 128 },
}

--- Every amount up to the largest position is an action, so there has to be a limit.
local MOST_ITEMS, LONGEST_LEAD_TIME = 500, 100

--- The chance of each total demand in some periods, which is Poisson or negative binomial.
---@param options table
---@param periods integer
---@return table<integer, number> # from 0 to MOST_ITEMS
local function chances_of(options, periods)
  local mean, is_poisson = options.mean_demand, options.demand == "poisson"
  local chances, logarithm = {}, -periods * (is_poisson and mean or math.log(1 + mean))
  for amount = 0, MOST_ITEMS do
    chances[amount] = math.exp(logarithm)
    local factor = is_poisson and periods * mean or (amount + periods) * mean / (1 + mean)
    logarithm = logarithm + math.log(factor / (amount + 1))
  end
  return chances
end

--- The stock that a newsvendor would hold for some periods. No optimal policy needs more (Morton, 1969).
---@param options table
---@param periods integer
---@return integer
local function enough_for(options, periods)
  local chances, left = chances_of(options, periods), options.penalty / (options.penalty + options.holding_cost)
  for amount = 0, MOST_ITEMS do
    left = left - chances[amount]
    if left <= 0 then return amount end
  end
  error(("inventory: this would take more than %d items; count mean_demand in larger units"):format(MOST_ITEMS), 0)
end

--- What follows from the options. All the copies share it, so it is no part of their state.
---@class inventory.Facts
---@field max_order integer
---@field max_position integer The position is the stock and all that is on order.
---@field exactly table<integer, number> For each amount from 0, the chance that a period's demand is just that.
---@field at_least table<integer, number> The chance that it is that or more.
---@field lost table<integer, number> The mean of the demand beyond it.

---@type table<table, inventory.Facts>
local facts = setmetatable({}, { __mode = "k" })

function Inventory:setup()
  local options = self.options
  if facts[options] then return end
  if options.lead_time > LONGEST_LEAD_TIME then
    error(("inventory: lead_time must be at most %d, got %d"):format(LONGEST_LEAD_TIME, options.lead_time), 0)
  end
  local exactly, at_least, lost = chances_of(options, 1), { [0] = 1 }, { [0] = options.mean_demand }
  for amount = 1, MOST_ITEMS do
    at_least[amount] = math.max(0, at_least[amount - 1] - exactly[amount - 1])
    lost[amount] = math.max(0, lost[amount - 1] - at_least[amount])
  end
  facts[options] = {
    max_order = enough_for(options, 1),
    max_position = enough_for(options, options.lead_time + 1),
    exactly = exactly,
    at_least = at_least,
    lost = lost,
  }
end

function Inventory:spaces()
  local names, amounts = { "stock" }, {}
  for period = 2, self.options.lead_time do
    names[period] = "due_in_" .. period - 1
  end
  for amount = 0, facts[self.options].max_position do
    amounts[amount + 1] = "order " .. amount
  end
  local warmup = math.max(100, 10 * self.options.lead_time)
  return {
    observation = #names,
    observation_names = names,
    actions = #amounts,
    action_names = amounts,
    warmup = warmup,
    max_steps = warmup + 1000,
  }
end

function Inventory:reset()
  self.stock, self.position = {}, 0 -- the stock on the shelf, and then what is due in each of the next periods
  for period = 1, self.options.lead_time do
    self.stock[period] = 0
  end
end

function Inventory:observe() return self.stock end

--- The position is bounded, and a single order is not: that would turn `base_stock` into the capped rule.
function Inventory:mask() return 1 + facts[self.options].max_position - self.position end

--- Goes through a period.
---@param order integer
---@param demand number
---@return number reward
function Inventory:trade(order, demand)
  local stock = self.stock
  local on_shelf = stock[1]
  local sold = math.min(on_shelf, demand)
  for period = 1, #stock do
    stock[period] = stock[period + 1] or order
  end
  stock[1], self.position = stock[1] + on_shelf - sold, self.position + order - sold
  return -self.options.holding_cost * (on_shelf - sold) - self.options.penalty * (demand - sold)
end

function Inventory:step(action)
  local mean = self.options.mean_demand
  local demand = self.options.demand == "poisson" and self.rng:poisson(mean) or self.rng:geometric(1 / (1 + mean)) - 1
  return self:trade(action - 1, demand), false
end

---@param state table
---@return string
function Inventory.render(_, state)
  return ("%d on the shelf; on their way: %s"):format(
    state.stock[1],
    state.stock[2] and table.concat(state.stock, ", ", 2) or "none"
  )
end

-- `sojourn solve` could do without the next two, but they spare it nine tenths of its work.

--- Every demand that empties the shelf leads to the same state, so their mean stands for them all.
function Inventory:transition(action, outcome)
  local known, on_shelf, demand = facts[self.options], self.stock[1], outcome - 1
  if demand < on_shelf then return known.exactly[demand], self:trade(action - 1, demand) end
  if demand > on_shelf or known.at_least[on_shelf] == 0 then return nil end
  return known.at_least[on_shelf], self:trade(action - 1, on_shelf + known.lost[on_shelf] / known.at_least[on_shelf])
end

function Inventory:may_be_optimal(action) return action - 1 <= facts[self.options].max_order end

--- The action that orders an amount, as far as the mask allows.
---@param amount integer
---@return integer
function Inventory:ordering(amount) return math.max(1, math.min(1 + amount, self:mask())) end

---@param most integer
---@return integer[]
local function amounts_to(most) return tensor.range(0, most):totable() end

--- Its amount is below the mean demand, or only the bound on the position would keep the stock from growing.
Inventory.baselines.constant_order = {
  grid = function(env) return { amount = amounts_to(math.ceil(env.options.mean_demand) - 1) } end,
  exhaustive = true,
  smooth = true,
  act = function(self, parameters) return self:ordering(parameters.amount) end,
}

--- Orders up to a position.
Inventory.baselines.base_stock = {
  grid = function(env) return { level = amounts_to(facts[env.options].max_position) } end,
  exhaustive = true,
  smooth = true,
  act = function(self, parameters) return self:ordering(parameters.level - self.position) end,
}

--- The same, but never more than a cap at a time (Xin, 2021).
Inventory.baselines.capped_base_stock = {
  grid = function(env)
    local known = facts[env.options]
    return { level = amounts_to(known.max_position), cap = amounts_to(known.max_order) }
  end,
  exhaustive = true,
  smooth = true,
  act = function(self, parameters) return self:ordering(math.min(parameters.level - self.position, parameters.cap)) end,
}

--- The two tables from which `myopic` works.
---@param options table
---@return Tensor left [stock, stock]: the chance that a period leaves so much of each stock
---@return Tensor costs [stock, order]: the mean cost of a period that starts with both
local function myopic_tables(options)
  local known, left, costs = facts[options], {}, {}
  for stock = 0, known.max_position do
    left[stock + 1], costs[stock + 1] = { known.at_least[stock] }, {}
    for kept = 1, known.max_position do
      left[stock + 1][kept + 1] = known.exactly[stock - kept] or 0
    end
    for order = 0, known.max_order do
      local lost = known.lost[stock + order] or 0
      local held = stock + order - options.mean_demand + lost
      costs[stock + 1][order + 1] = options.holding_cost * held + options.penalty * lost
    end
  end
  return tensor.new(left, "float64"), tensor.new(costs, "float64")
end

--- Orders what makes the period of its arrival cheapest. It follows the distribution of the stock until then, for all
--- the copies at once.
Inventory.baselines.myopic = {
  policy = function(env)
    local left, costs = myopic_tables(env.options)
    local size = #left
    local function act(_, observation)
      local stock = observation:to("int64")
      local chances, zeros = left:index_select(1, stock:select(2, 1) + 1), tensor.zeros({ #stock, size }, "float64")
      for period = 2, stock:size(2) do
        local before_delivery = tensor.range(size + 1, 2 * size) - stock:narrow(2, period, 1)
        chances = tensor.cat({ zeros, chances }, 2):gather(2, before_delivery):matmul(left)
      end
      return chances:matmul(costs):argmin(2):minimum(size - stock:sum(2))
    end
    return sojourn.rl.Rule { spaces = env.spaces, act = act }
  end,
}

return Inventory
