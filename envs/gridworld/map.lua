--- A map, and what can be computed exactly on it.
local class = require "sojourn.core.class"
local eigenoptions = require "sojourn.envs.gridworld.eigenoptions"
local fail = require "sojourn.core.fail"
local linalg = require "sojourn.linalg"
local plot = require "sojourn.plot"
local read = require "sojourn.envs.gridworld.reading"
local spectra = require "sojourn.envs.gridworld.spectra"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local resolve = require("sojourn.core.options").checker(...)

local GAMMA, NOT_A_NUMBER = 0.985, 0 / 0

--- Up, right, down and left, along the rows and the columns; and no move, for an option that terminates.
local MOVES = { { -1, 0 }, { 0, 1 }, { 1, 0 }, { 0, -1 }, { 0, 0 } }
local ARROWS = { "^", ">", "v", "<", "o" }

--- Its states are the free cells, numbered row by row from the top left.
---@public
---@class gridworld.Map
---@field name string Its name.
---@field rows integer The height of the map.
---@field columns integer Its width.
---@field states integer The number of its free cells.
---@field cells integer[][] The row and column of each state.
---@field neighbors integer[][] Where each move leads from each state.
---@field start? integer The state marked S.
---@field goal? integer The state marked G.
---@field walls string The layout without its marks.
---@field package numbers integer[][]
---@overload fun(name: string): gridworld.Map
local Map = class.define "gridworld.Map"
Map.__constant = true

---@package
function Map:init(name)
  local lines = read(types.check(name, "Path", "the map"))
  self.name, self.rows, self.columns, self.cells, self.numbers = name, #lines, #lines[1], {}, {}
  for row, line in ipairs(lines) do
    self.numbers[row] = {}
    for column = 1, #line do
      local state, mark = #self.cells + 1, line:sub(column, column)
      if mark ~= "X" then
        self.cells[state], self.numbers[row][column] = { row, column }, state
        self.start, self.goal = mark == "S" and state or self.start, mark == "G" and state or self.goal
      end
    end
  end
  self.states = #self.cells
  self.walls = table.concat(lines, "\n"):gsub("[SG]", ".")
  if self.states < 2 then fail("%s: a map needs at least 2 free cells, got %d", name, self.states) end
  self.neighbors = tables.map(self.cells, function(cell, state)
    local targets = {}
    for move = 1, 4 do
      targets[move] = self:state(cell[1] + MOVES[move][1], cell[2] + MOVES[move][2]) or state
    end
    return targets
  end)
end

--- The state at a cell, or nil at a wall or off the map.
---@param row integer
---@param column integer
---@return integer?
function Map:state(row, column) return (self.numbers[row] or {})[column] end

--- The set of states that are connected with one.
---@param state integer
---@return table<integer, true>
function Map:region(state)
  local found, queue = { [state] = true }, { state }
  for _, reached in ipairs(queue) do
    for _, neighbor in ipairs(self.neighbors[reached]) do
      if not found[neighbor] then
        found[neighbor], queue[#queue + 1] = true, neighbor
      end
    end
  end
  return found
end

--- Whether every state can reach every other.
---@return boolean
function Map:is_connected() return #tables.sorted_keys(self:region(1)) == self.states end

--- P, the transition matrix of the uniform random walk. It is symmetric.
---@return Tensor
function Map:walk_matrix()
  local matrix = tensor.zeros({ self.states, self.states }, "float64")
  for state, targets in ipairs(self.neighbors) do
    for _, target in ipairs(targets) do
      matrix:set(state, target, matrix:get(state, target) + 1 / 4)
    end
  end
  return matrix
end

---@param gamma? number
---@return number
local function check_gamma(gamma)
  gamma = types.check(gamma or GAMMA, "Fraction", "gamma")
  return gamma < 1 and gamma or fail("gamma must be below 1, or the successor representation is infinite")
end

--- The random walk's successor representation (Dayan, 1993): the inverse of I - gamma P.
---@param gamma? Fraction 0.985 unless given
---@return Tensor
function Map:successor_matrix(gamma)
  local identity = tensor.eye(self.states, "float64")
  return linalg.solve(identity - self:walk_matrix() * check_gamma(gamma), identity)
end

--- The eigenvalues and eigenvectors of the successor matrix. The first vector is constant, and none depends on `gamma`.
---@param gamma? Fraction 0.985 unless given
---@return Tensor values in falling order
---@return Tensor vectors one in each row
function Map:eigenvectors(gamma)
  local values, vectors = spectra.eigenvectors(self:walk_matrix())
  return 1 / (1 - values * check_gamma(gamma)), vectors
end

--- The option that climbs a potential.
---@param potential Tensor|number[] a value for each state
---@return gridworld.Option
function Map:eigenoption(potential) return eigenoptions.solve(self, self:for_each_state(potential)) end

--- The option that takes the steepest move up a potential, and terminates where there is none.
---@param potential Tensor|number[]
---@return gridworld.Option
function Map:greedy_option(potential) return eigenoptions.greedy(self, self:for_each_state(potential)) end

--- The first options of the exact successor matrix: up and down the second eigenvector, then the third, and so on.
---@param count Natural
---@return gridworld.Option[]
function Map:eigenoptions(count)
  if types.check(count, "Natural", "the number of options") == 0 then return {} end
  local potentials = spectra.potentials(select(2, self:eigenvectors()), count):totable()
  return tables.map(potentials, function(potential) return self:eigenoption(potential) end)
end

--- The mean time from one state to another, for a walker that picks uniformly among the moves and the options that
--- can start where it is. An option stops on the target. The time is infinite on a map with separate parts.
---@param options? Natural|gridworld.Option[] or how many of the exact ones; none unless given
---@return number moves
---@return number decisions
function Map:diffusion_time(options)
  options = types.check(options or 0, "Natural|table[]", "the options")
  options = type(options) == "table" and options or self:eigenoptions(options)
  local times = eigenoptions.diffusion_times(self, options, #options)[#options]
  return times.moves, times.decisions
end

--- What `diffusion_time` gives with the first 0, 1, 2 and so on of some options.
---@param options gridworld.Option[]
---@return { options: integer, moves: number, decisions: number }[]
function Map:diffusion_times(options)
  return table.move(eigenoptions.diffusion_times(self, options, 0), 0, #options, 1, {})
end

---@nodoc
---@param values Tensor|number[]
---@return number[]
function Map:for_each_state(values)
  values = tensor.new(values, "float64")
  if not tables.equal(values.shape, { self.states }) then
    fail("expected a value for each of the %d states, got shape %s", self.states, text.show(values.shape))
  end
  return values:totable()
end

--- A list of rows, with what `of_state` gives at each free cell.
---@param of_state fun(state: integer): any
---@param wall any
---@return any[][]
function Map:grid(of_state, wall)
  return tables.map(self.numbers, function(states)
    local row = {}
    for column = 1, self.columns do
      row[column] = states[column] and of_state(states[column]) or wall
    end
    return row
  end)
end

--- The map as text, with an arrow for each action of a policy and o where it terminates.
---@param policy? table<integer, integer|string> by state; text is drawn as it is
---@return string
function Map:draw(policy)
  local rows = self:grid(function(state) return policy and (ARROWS[policy[state]] or policy[state]) or "." end, "X")
  return table.concat(tables.map(rows, function(row) return table.concat(row) end), "\n")
end

---@class gridworld.picture.options
---@field values Tensor|number[] The colour of each state.
---@field policy? table<integer, integer> An arrow at some states, or a dot where an option terminates.
---@field signed? boolean Centres the colour scale on 0.
---@field categories? string[] Names for the values 1, 2 and so on, which then get a color each.
---@field title? string The words above the chart.
---@field value_label? string The words beside the color scale.
---@field low? number The lower end of the color scale, by default the least value.
---@field high? number Its upper end, by default the greatest value.

--- The map as a chart. Walls are grey.
---@param given gridworld.picture.options
---@return plot.Chart
function Map:picture(given)
  local options = resolve("gridworld.picture", given)
  local values, policy = self:for_each_state(options.values), options.policy
  if options.signed then
    options.high = math.max(tensor.new(values, "float64"):abs():max():item(), 1e-12)
    options.low = -options.high
  end
  options.values = self:grid(function(state) return values[state] end, NOT_A_NUMBER)
  options.x_label, options.y_label, options.policy, options.signed = "column", "row", nil, nil
  if not policy then return plot.heatmap(options) end
  options.directions = self:grid(function(state) return MOVES[policy[state]] end, { NOT_A_NUMBER, NOT_A_NUMBER })
  return plot.arrows(options)
end

---@package
function Map:__tostring() return self:draw { [self.start or 0] = "S", [self.goal or 0] = "G" } end

return Map
