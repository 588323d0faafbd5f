--- Fitting a decision tree to what wrong choices lose. It grows by the best split at a time, and is then improved one
--- node at a time with the others held still (Carreira-Perpiñán and Tavallali, 2018).
local cuts = require "sojourn.explain.cuts"
local leaves = require "sojourn.explain.leaves"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local fitting = {}

--- A leaf has `orders`. Any other node has a cut, and the nodes for when its sum is at most its threshold and above it.
--- No function here changes a node that it is given.
---@class explain.Node
---@field orders? explain.Orders
---@field cut? explain.Cut
---@field low? any The two are nodes.
---@field high? any

---@param node explain.Node
---@return integer
function fitting.count_leaves(node)
  return node.cut and fitting.count_leaves(node.low) + fitting.count_leaves(node.high) or 1
end

--- Whether each row goes to the low side of a cut.
---@param cut explain.Cut
---@param observations Tensor
---@return Tensor
function fitting.goes_low(cut, observations) return cuts.sum_of(cut.terms, observations):le(cut.threshold) end

---@param cut explain.Cut
---@param lessons explain.Lessons
---@return explain.Lessons? low
---@return explain.Lessons? high
function fitting.divide(cut, lessons)
  local is_low = fitting.goes_low(cut, lessons.observations)
  return leaves.subset(lessons, is_low), leaves.subset(lessons, ~is_low)
end

--- What each row loses under a tree.
---@param node explain.Node
---@param lessons explain.Lessons
---@return Tensor
local function losses_of(node, lessons)
  if not node.cut then return leaves.losses(lessons, node.orders) end
  local is_low, losses = fitting.goes_low(node.cut, lessons.observations), tensor.zeros(#lessons.losses, "float64")
  for side, wanted in pairs { low = is_low, high = ~is_low } do
    local own = leaves.subset(lessons, wanted)
    if own then losses = losses:index_add(1, wanted:nonzero():flatten(), losses_of(node[side], own)) end
  end
  return losses
end

--- What a tree loses in all.
---@param node explain.Node
---@param lessons explain.Lessons
---@return number
function fitting.loss(node, lessons) return losses_of(node, lessons):sum():item() end

--- The best cut between a node's two subtrees, which may change sides.
---@param node explain.Node
---@param lessons explain.Lessons
---@return explain.Node
local function recut(node, lessons)
  local preference = losses_of(node.high, lessons) - losses_of(node.low, lessons) -- for the low subtree
  local function merit_of(cut, sign)
    local gain = sign * (preference * fitting.goes_low(cut, lessons.observations)):sum():item()
    local whole = preference:sum():item()
    return cuts.merit { terms = cut.terms, threshold = 0, gain = gain - math.max(sign * whole, 0) }
  end
  local cut = cuts.best(lessons.observations, preference:unsqueeze(2), node.cut.terms)
  if not cut then return node end
  local sign = merit_of(cut, 1) >= merit_of(cut, -1) and 1 or -1
  if merit_of(cut, sign) <= merit_of(node.cut, 1) then return node end
  if sign > 0 then return { cut = cut, low = node.low, high = node.high } end
  return { cut = cut, low = node.high, high = node.low }
end

--- A tree of no more leaves that loses less: each cut is sought again, and each leaf fitted again.
---@param node explain.Node
---@param lessons explain.Lessons
---@return explain.Node
function fitting.refine(node, lessons)
  if not node.cut then return { orders = leaves.fit(lessons, node.orders) } end
  node = recut(node, lessons)
  local low, high = fitting.divide(node.cut, lessons)
  if not (low and high) then return fitting.refine(low and node.low or node.high, lessons) end
  local refined = { cut = node.cut, low = fitting.refine(node.low, low), high = fitting.refine(node.high, high) }
  local loss = fitting.loss(refined, lessons)
  for _, side in ipairs { refined.low, refined.high } do
    if fitting.loss(side, lessons) <= loss then return side end -- the cut gains nothing
  end
  return refined
end

--- The best split of a leaf.
---@param leaf explain.Node
---@param lessons explain.Lessons
---@return { node: explain.Node, gain: number }?
local function split(leaf, lessons)
  local gains = leaves.changes(lessons, leaf.orders)
  local cut = gains and cuts.best(lessons.observations, gains)
  if not cut then return nil end
  local low, high = fitting.divide(cut, lessons)
  if not (low and high) then return nil end
  local node = { cut = cut, low = fitting.refine(leaf, low), high = fitting.refine(leaf, high) }
  local gain = fitting.loss(leaf, lessons) - fitting.loss(node, lessons)
  return gain > 0 and { node = node, gain = gain } or nil
end

--- A tree with more leaves: up to so many, as long as a split gains anything.
---@param root explain.Node
---@param lessons explain.Lessons
---@param wanted integer
---@return explain.Node
function fitting.grow(root, lessons, wanted)
  local offers = {}
  local function gather(node, own)
    if not own then return end
    if node.cut then
      local low, high = fitting.divide(node.cut, own)
      gather(node.low, low)
      return gather(node.high, high)
    end
    local offer = split(node, own)
    offers[#offers + 1] = offer and tables.merge(offer, { leaf = node, lessons = own })
  end
  local function replaced(node, offer)
    if node == offer.leaf then return offer.node end
    return node.cut and { cut = node.cut, low = replaced(node.low, offer), high = replaced(node.high, offer) } or node
  end

  local newest, its_lessons = root, lessons
  while fitting.count_leaves(root) < wanted do
    gather(newest, its_lessons)
    if not offers[1] then break end
    local gains = tables.pluck(offers, "gain")
    local best = table.remove(offers, tables.find(gains, math.max(table.unpack(gains))))
    root, newest, its_lessons = replaced(root, best), best.node, best.lessons
  end
  return root
end

return fitting
