--- A decision tree as a policy, in words, as a picture and as Lua.
local class = require "sojourn.core.class"
local fitting = require "sojourn.explain.fitting"
local leaves = require "sojourn.explain.leaves"
local plot = require "sojourn.plot"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local LONGEST_LINE = 60

--- A node as it is written down: a leaf lists only the choices that it was seen to take. If none of them is legal, it
--- takes the legal one with the lowest number.
---@class explain.Written
---@field choices? integer[][] For each group.
---@field number? integer Of a leaf.
---@field cut? explain.Cut
---@field low explain.Written
---@field high explain.Written

---@class explain.Tree
---@field leaves integer
---@field private root explain.Written
---@field private env envs.Env
---@field private sizes integer[]
---@field private levels? number[][]
---@field private ranks Tensor [leaves, choices]: the higher, the more preferred
---@overload fun(root: explain.Node, lessons: explain.Lessons, teacher: explain.Teacher): explain.Tree
local Tree = class.define "explain.Tree"

---@param node explain.Node
---@param lessons explain.Lessons
---@return explain.Written
local function written(node, lessons)
  if not node.cut then return { choices = leaves.taken(lessons, node.orders) } end
  local low, high = fitting.divide(node.cut, lessons)
  if not (low and high) then return written(low and node.low or node.high, lessons) end
  local both = { cut = node.cut, low = written(node.low, low), high = written(node.high, high) }
  return tables.equal(both.low, both.high) and both.low or both
end

function Tree:init(root, lessons, teacher)
  self.root, self.env, self.sizes, self.levels = written(root, lessons), teacher.env, teacher.sizes, teacher.levels
  local ranks = {}
  local function number(node)
    if node.cut then return number(node.low), number(node.high) end
    local own = tables.map(self.sizes, function(size, group)
      local group_ranks = tensor.range(size, 1, -1):totable()
      for place, choice in ipairs(node.choices[group]) do
        group_ranks[choice] = 2 * size + 1 - place
      end
      return group_ranks
    end)
    ranks[#ranks + 1], node.number = tables.join(table.unpack(own)), #ranks + 1
  end
  number(self.root)
  self.leaves, self.ranks = #ranks, tensor.new(ranks)
end

--- The number of each row's leaf.
---@param node explain.Written
---@param observations Tensor
---@return Tensor
local function route(node, observations)
  if not node.cut then return tensor.full(#observations, node.number, "int64") end
  local is_low = fitting.goes_low(node.cut, observations)
  return tensor.where(is_low, route(node.low, observations), route(node.high, observations))
end

--- The tree as a policy.
---@return rl.Rule
function Tree:policy()
  local spaces = self.env.spaces
  local function act(_, observation, info)
    local rows = tensor.as_tensor(observation, "float32"):to("float64")
    local ranks = self.ranks:index_select(1, route(self.root, rows:reshape(#rows, -1)))
    if info.mask then ranks = ranks * info.mask end
    local actions = tables.map(self.sizes, function(_, group)
      local own = leaves.part(ranks, self.sizes, group)
      if self.levels then return tensor.new(self.levels[group], "float64"):index_select(1, own:argmax(2)) end
      return own:argmax(2) * own:max(2):gt(0) -- 0 for a group in which nothing is legal
    end)
    return (spaces.groups or spaces.low) and tensor.stack(actions, 2) or actions[1]
  end
  return rl.Rule { spaces = spaces, act = act }
end

--- "busy + waiting"
---@param terms integer[]
---@param names string[]
---@return string
local function sum_in(terms, names)
  local sorted = tables.join(terms)
  table.sort(sorted, function(a, b) return a * b > 0 and math.abs(a) < math.abs(b) or a > 0 and b < 0 end)
  local parts = tables.map(
    sorted,
    function(term, index) return (index == 1 and "" or term > 0 and " + " or " - ") .. names[math.abs(term)] end
  )
  return table.concat(parts)
end

--- What a leaf does, in a line for each group.
---@private
---@param leaf explain.Written
---@return string[]
function Tree:deeds(leaf)
  local names, before = self.env:names(), 0
  return tables.map(leaf.choices, function(choices, group)
    if self.levels then return ("%s = %s"):format(names.actions[group], text.exact(self.levels[group][choices[1]])) end
    local deeds = tables.map(choices, function(choice) return names.actions[before + choice] end)
    before = before + self.sizes[group]
    local deed = deeds[2] and "the first possible of: " .. table.concat(deeds, "; ") or deeds[1]
    return leaf.choices[2] and ("for %s, %s"):format(names.groups[group], deed) or deed
  end)
end

--- Lines for a tree, with its low branches indented. A chain of high branches stays level.
---@param node explain.Written
---@param form { first: string, further: string, last: string, ending: string? }
---@param condition fun(cut: explain.Cut): string
---@param body fun(leaf: explain.Written): string[]
---@return string[]
local function outline(node, form, condition, body)
  if not node.cut then return body(node) end
  local lines = {}
  local function add(heading, branch)
    lines[#lines + 1] = heading
    for _, line in ipairs(outline(branch, form, condition, body)) do
      lines[#lines + 1] = "  " .. line
    end
  end
  while node.cut do
    add((lines[1] and form.further or form.first):format(condition(node.cut)), node.low)
    node = node.high
  end
  add(form.last, node)
  return tables.join(lines, { form.ending })
end

--- The tree in plain words.
---@return string
function Tree:words()
  local names = self.env:names().observations
  local function condition(cut) return sum_in(cut.terms, names) .. " is at most " .. text.exact(cut.threshold) end
  local form = { first = "If %s:", further = "Otherwise, if %s:", last = "Otherwise:" }
  local lines = outline(self.root, form, condition, function(leaf) return self:deeds(leaf) end)
  if not self.root.cut then lines = { "Always:", "  " .. table.concat(lines, "\n  ") } end
  if self.env.spaces.masked then lines[#lines + 1] = "Where that is not possible, take the first action that is." end
  return table.concat(lines, "\n") .. "\n"
end

--- A leaf's line, broken between its choices where it grows long.
---@param deed string
---@return string
local function folded(deed)
  local lines = { "" }
  for part in deed:gmatch("[^;]+;?") do
    if #lines[#lines] > 0 and #lines[#lines] + #part > LONGEST_LINE then lines[#lines + 1] = "" end
    lines[#lines] = (lines[#lines] .. part):gsub("^ ", "")
  end
  return table.concat(lines, "\n")
end

---@return plot.Chart
function Tree:chart()
  local names = self.env:names().observations
  local function drawn(node)
    if not node.cut then return { label = table.concat(tables.map(self:deeds(node), folded), "\n") } end
    local label = ("%s ≤ %s?"):format(sum_in(node.cut.terms, names), text.exact(node.cut.threshold))
    return { label = label, yes = drawn(node.low), no = drawn(node.high) }
  end
  return plot.tree { root = drawn(self.root), title = "The tree" }
end

--- The words that a variable of the rule may not be called.
local TAKEN = "and break do else elseif end false for function goto if in local nil not or repeat return then true "
  .. "until while observation legal first ipairs"

local FIRST_LEGAL = [[
-- The first of some choices that is legal, or else the lowest one that is.
local function first(choices)
  for _, choice in ipairs(choices) do
    if legal[choice] then return choice end
  end
  for choice, is_legal in ipairs(legal) do
    if is_legal then return choice end
  end
end]]

local FIRST_LEGAL_IN_GROUP = [[
-- The first of some choices that is legal, or else the lowest one that is, in the group that follows `before` others.
local function first(choices, before, size)
  for _, choice in ipairs(choices) do
    if legal[before + choice] then return choice end
  end
  for choice = 1, size do
    if legal[before + choice] then return choice end
  end
  return 0
end]]

--- What a leaf returns, as a line of Lua.
---@private
---@param leaf explain.Written
---@return string
function Tree:statement(leaf)
  local spaces, before = self.env.spaces, 0
  local parts = tables.map(leaf.choices, function(choices, group)
    if self.levels then return text.exact(self.levels[group][choices[1]]) end
    if not spaces.masked then return tostring(choices[1]) end
    if not spaces.groups then return ("first { %s }"):format(table.concat(choices, ", ")) end
    before = before + self.sizes[group]
    return ("first({ %s }, %d, %d)"):format(table.concat(choices, ", "), before - self.sizes[group], self.sizes[group])
  end)
  local action = (spaces.groups or spaces.low) and "{ " .. table.concat(parts, ", ") .. " }" or parts[1]
  return ("return %s -- %s"):format(action, table.concat(self:deeds(leaf), "; "))
end

--- The tree as a rule to paste into the env's file.
---@param owner string what that file calls its definition
---@return string
function Tree:source(owner)
  local taken = {}
  for word in TAKEN:gmatch("%S+") do
    taken[#taken + 1] = word
  end
  local names = text.identifiers(tables.join(taken, self.env:names().observations), "observation")
  names = table.move(names, #taken + 1, #names, 1, {})
  local used = {}
  local function condition(cut)
    used = tables.join(used, tables.map(cut.terms, math.abs))
    return ("%s <= %s"):format(sum_in(cut.terms, names), text.exact(cut.threshold))
  end
  local form = { first = "if %s then", further = "elseif %s then", last = "else", ending = "end" }
  local body = outline(self.root, form, condition, function(leaf) return { self:statement(leaf) } end)
  local function declared(column) return ("local %s = observation[%d]"):format(names[column], column) end
  local masked, helper = self.env.spaces.masked, self.env.spaces.groups and FIRST_LEGAL_IN_GROUP or FIRST_LEGAL
  local lines = tables.join({ masked and helper or nil }, tables.map(tables.distinct(used), declared), body)
  return ("%s.baselines.tree = {\n  decide = function(observation%s)\n    %s\n  end,\n}\n"):format(
    owner,
    masked and ", legal" or "",
    table.concat(lines, "\n"):gsub("\n", "\n    ")
  )
end

return Tree
