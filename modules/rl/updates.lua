--- Learning from a batch in shuffled parts.
local checks = require "sojourn.rl.checks"
local nn = require "sojourn.nn"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.rl
local rl = {}

---@class rl.minibatches.options
---@field count Count Minibatches in each epoch. Their sizes differ by at most 1.
---@field rng Stream The stream that it draws from.
---@field epochs? Count The passes over the batch. Default: 1.
---@field sequences? boolean Whether to keep each row's steps together and in order, as a recurrent network needs.
---@field flat? boolean Whether the batch's tensors are [samples, ...] already.

--- Some of a batch's samples or rows. A recurrent state has its rows first.
---@param batch table<string, Tensor|table>
---@param dimension integer
---@param chosen Tensor
---@return table
local function select_from(batch, dimension, chosen)
  local part = {}
  for name, values in pairs(batch) do
    if tensor.is_tensor(values) then
      part[name] = values:index_select(dimension, chosen)
    else
      part[name] = nn.map_state(values --[[@as table]], function(state) return state:index_select(1, chosen) end)
    end
  end
  return part
end

---@param batch table<string, any>
---@param options rl.minibatches.options
---@param place string
---@return fun(): table?
local function shuffled(batch, options, place)
  batch = tables.merge(types.check(batch, "table", place .. ": the batch"))
  for name, values in pairs(options.flat and batch or {}) do
    batch[name] = types.check(values, "Tensor", ("%s: %s"):format(place, name)):unsqueeze(1)
  end
  local steps, rows = checks.steps_and_rows(batch, place)
  local dimension, total = options.sequences and 2 or 1, options.sequences and rows or steps * rows
  for name, values in pairs(batch) do
    if tensor.is_tensor(values) and not options.sequences then
      batch[name] = values:reshape { total, table.unpack(values.shape, 3) }
    end
  end
  ---@type integer, integer, any
  local count, served, order = math.min(options.count, total), 0, nil
  return function()
    if served == count * options.epochs then return nil end
    local position = served % count
    order, served = position == 0 and options.rng:permutation(total) or order, served + 1
    local first = position * total // count
    return select_from(batch, dimension, order:narrow(1, first + 1, (position + 1) * total // count - first))
  end
end

--- An iterator over shuffled parts of a batch, whose tensors are [steps, rows, ...]. A part's are [samples, ...]; or
--- with `sequences` they are [steps, fewer rows, ...], and the batch may also hold recurrent states.
---@param batch table<string, Tensor|table>
---@param given rl.minibatches.options
---@return fun(): table?
function rl.minibatches(batch, given) return shuffled(batch, resolve("rl.minibatches", given), "rl.minibatches") end

---@class rl.update.options: rl.minibatches.options
---@field loss function From a minibatch to its loss, and to a table of terms for the log if it has any.
---@field optimizers optim.Optimizer[] Each takes a step after every minibatch.
---@field at_once? Count The most samples, or with `sequences` rows, that `loss` is given. The gradients of a larger
--- minibatch's parts add up, which bounds the tape's memory. The loss must then be a plain mean.

--- The parts of a minibatch, and each one's share of it.
---@param minibatch table
---@param options rl.update.options
---@return table[] parts
---@return number[] shares
local function parts_of(minibatch, options)
  local dimension, total = options.sequences and 2 or 1, 0
  for _, values in pairs(minibatch) do
    if tensor.is_tensor(values) then total = values:size(dimension) end
  end
  if total <= (options.at_once or total) then return { minibatch }, { 1 } end
  local parts, shares = {}, {}
  for first = 1, total, options.at_once do
    local count = math.min(options.at_once, total + 1 - first)
    table.insert(parts, select_from(minibatch, dimension, tensor.range(first, first + count - 1)))
    table.insert(shares, count / total)
  end
  return parts, shares
end

--- PPO's update: passes over a batch in shuffled minibatches, with a step down the loss of each.
---@param batch table<string, Tensor|table> as for `rl.minibatches`
---@param given rl.update.options
---@return table<string, number> means over the minibatches, of the `loss` and of each term that is one number
---@return table terms of the last minibatch
---@return table minibatch that last one
function rl.update(batch, given)
  local options = resolve("rl.update", given)
  local means, updates, terms, last = {}, 0, {}, {}
  for minibatch in shuffled(batch, options, "rl.update") do
    for _, optimizer in ipairs(options.optimizers) do
      optimizer:zero_grad()
    end
    local parts, shares = parts_of(minibatch, options)
    for index, part in ipairs(parts) do
      local loss, logged = options.loss(part)
      types.check(loss, "Tensor", "rl.update: the loss"):mul(shares[index]):backward()
      terms, last = tables.merge({ loss = loss }, types.check(logged or {}, "table", "rl.update: the terms")), part
      for name, term in pairs(terms) do
        if tensor.is_tensor(term) and term:dim() == 0 then term = term:item() end
        if type(term) == "number" then means[name] = (means[name] or 0) + term * shares[index] end
      end
    end
    for _, optimizer in ipairs(options.optimizers) do
      optimizer:step()
    end
    updates = updates + 1
  end
  for name, sum in pairs(means) do
    means[name] = sum / updates
  end
  return means, terms, last
end

return rl
