--- The rules of a grid world, on plain state numbers. The env plays by them, and so can a tabular learner.
local Map = require "sojourn.envs.gridworld.map"
local class = require "sojourn.core.class"
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local WALL, GOAL, AGENT = 1, 2, 3

--- A gridworld env has one as `env.model.world`.
---@public
---@class gridworld.World
---@field map gridworld.Map The map that it is played on.
---@field goals integer[] The states, in the order of the schedule.
---@field options table The options of the env.
---@overload fun(options: table): gridworld.World
local World = class.define "gridworld.World"
World.__constant = true

--- The cells that `goal_locations` stands for.
---@param map gridworld.Map
---@param options table
---@return integer[][]
local function goal_cells(map, options)
  local wanted = options.goal_locations
  if type(wanted) == "table" then return math.type(wanted[1]) and { wanted } or wanted end
  if wanted == "random" then
    local region, cells = map:region(map.start or 1), {}
    for _, state in ipairs(random.new(options.seed, "goals"):permutation(map.states):totable()) do
      if #cells < 5 and region[state] and state ~= map.start then cells[#cells + 1] = map.cells[state] end
    end
    return cells
  end
  if wanted == "map" or map.walls ~= Map("four_rooms").walls then
    return { map.cells[map.goal] or fail("%s has no G; mark the goal, or give goal_locations", map.name) }
  end
  if wanted == "five_goal" then return { { 12, 8 }, { 6, 3 }, { 2, 11 }, { 3, 3 }, { 7, 3 } } end
  local number = options.seed % 20 -- of the cells in the lower right room
  return { { 8, 10 }, { 9 + number // 5, 8 + number % 5 } }
end

---@param map gridworld.Map
---@param cell integer[]
---@param start? integer
---@return integer state
local function check_goal(map, cell, start)
  if #cell ~= 2 then fail("each of goal_locations must be a row and a column, got %s", text.show(cell)) end
  local place, goal =
    ("%s: the goal at row %d, column %d"):format(map.name, cell[1], cell[2]), map:state(cell[1], cell[2])
  if cell[1] > map.rows or cell[2] > map.columns then
    fail("%s is off the map, which is %d by %d", place, map.rows, map.columns)
  end
  if not goal then return fail("%s is on a wall", place) end
  if goal == start then fail("%s is on the start", place) end
  local region = map:region(goal)
  for state = start or 1, start or map.states do
    if not region[state] then
      fail("%s cannot be reached from row %d, column %d", place, table.unpack(map.cells[state]))
    end
  end
  return goal
end

---@package
function World:init(options)
  local map = Map(options.map)
  self.map, self.options = map, options
  if options.start == "map" then
    self.fixed_start = map.start or fail("%s has no S; mark the start, or give start=random", map.name)
  end
  self.goals = tables.map(goal_cells(map, options), function(cell) return check_goal(map, cell, self.fixed_start) end)
  if #self.goals == 0 then fail("%s: there must be at least one goal", map.name) end
end

--- The position in `goals` for an episode, which counts from 1. The last goal stays.
---@param episode integer
---@return integer
function World:goal_index(episode) return math.min((episode - 1) // self.options.episodes_per_goal + 1, #self.goals) end

--- The first state of an episode.
---@param goal integer
---@param rng Stream
---@return integer
function World:start(goal, rng)
  if self.fixed_start then return self.fixed_start end
  local state = rng:integer(self.map.states - 1)
  return state < goal and state or state + 1
end

--- One step. With the chance `slip`, one of the other three moves happens.
---@param state integer
---@param action integer
---@param rng Stream
---@return integer next_state
---@return integer move the one that happened
function World:step(state, action, rng)
  local slip = self.options.slip
  if slip > 0 then
    local luck = rng:uniform() / slip
    if luck < 1 then action = (action + (3 * luck < 1 and 0 or 3 * luck < 2 and 1 or 2)) % 4 + 1 end
  end
  return self.map.neighbors[state][action], action
end

--- The image of each state: 0 for a free cell, 1 for a wall, 2 for the goal and 3 for the agent, less the mean of
--- them all if the option `center` holds.
---@param goal integer
---@return Tensor images [states, rows × columns]
function World:images(goal)
  local map = self.map
  local empty = tensor.new(map:grid(function(state) return state == goal and GOAL or 0 end, WALL)):flatten()
  local pixels = tables.map(map.cells, function(cell) return (cell[1] - 1) * map.columns + cell[2] end)
  local images = tensor.where(tensor.one_hot(pixels, #empty):gt(0), AGENT, empty)
  return self.options.center and images - images:mean(1) or images
end

--- What the agent sees in each state, a row for each.
---@param goal integer
---@return Tensor
function World:observations(goal)
  if self.options.observation == "onehot" then
    self.identity = self.identity or tensor.eye(self.map.states)
    return self.identity
  end
  self.seen = self.seen or {}
  self.seen[goal] = self.seen[goal] or self:images(goal)
  return self.seen[goal]
end

--- One row of `observations`. A one-hot row is a window on a single 1, so a large map needs no square matrix.
---@param state integer
---@param goal integer
---@return Tensor
function World:observation(state, goal)
  if self.options.observation ~= "onehot" then return self:observations(goal)[state] end
  local states = self.map.states
  self.pulse = self.pulse or tensor.one_hot({ states }, 2 * states - 1)[1]
  return self.pulse:narrow(1, states + 1 - state, states)
end

--- The expected length of an episode, cut off at `limit`, by value iteration.
---@param goal integer
---@param player "shortest_path"|"random_walk"
---@param limit integer
---@return number length from the start, or its mean over random starts
---@return integer[] policy the best action in each state, if the player's lengths follow
function World:expected_length(goal, player, limit)
  local map, region = self.map, self.map:region(goal)
  local on_the_way = tables.map(map.cells, function(_, state) return region[state] and state ~= goal and 1 or 0 end)
  local counted, neighbors = tensor.new(on_the_way, "float64"), tensor.new(map.neighbors, "int64"):transpose():clone()
  local intended = player == "random_walk" and 0 or 1 - 4 * self.options.slip / 3 -- or else a move is uniform
  local lengths = tensor.zeros(map.states, "float64")
  for _ = 1, limit do
    local before, after_move = lengths, lengths:index_select(1, neighbors)
    lengths = (1 + (after_move * intended):min(1) + after_move:mean(1) * (1 - intended)) * counted
    if (lengths - before):sum():item() < 1e-9 then break end
  end
  local policy = (lengths:index_select(1, neighbors) * intended):argmin(1):totable()
  return self.fixed_start and lengths[self.fixed_start] or lengths:sum():item() / counted:sum():item(), policy
end

return World
