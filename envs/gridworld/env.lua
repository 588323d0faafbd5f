local World = require "sojourn.envs.gridworld.world"
local envs = require "sojourn.envs"
local tables = require "sojourn.core.tables"

local Gridworld = envs.define {
  name = "gridworld",
  description = "walk up (1), right (2), down (3) or left (4) to a goal that moves now and then",
  options = {
    { "map", "four_rooms", "Path", "The map: four_rooms, open_room, i_maze, two_rooms or a file." },
    { "slip", 0, "Fraction", "The chance that one of the other three moves happens." },
    {
      "start",
      "map",
      { "map", "random" },
      "Whether an episode starts at the cell marked S, or at any free one but the goal.",
    },
    {
      "goal_locations",
      "five_goal",
      '"five_goal"|"doorway"|"random"|"map"|Count[]|Count[][]',
      "The goals: cells as [[row,column],...], five random ones, or the map's G. The two named"
        .. " lists are for the four rooms, and are random on any other map.",
    },
    { "episodes_per_goal", 1000, "Count", "How many episodes each copy or worker plays before its goal moves on." },
    { "max_length", 1000, "Count", "An episode is cut off after so many steps." },
    { "observation", "onehot", { "onehot", "image" }, "What the agent sees. Only the image shows the goal." },
    { "center", true, "boolean", "Whether the mean image is subtracted from each." },
  },
  presets = {
    five_goal = {},
    doorway = { goal_locations = "doorway", start = "random", slip = 1 / 3 },
  },
  preset = "five_goal",
  metric = { name = "length", direction = "lower", unit = "steps" },
}

--- The copies of an env have one table of options, and share one world.
---@type table<table, gridworld.World>
local worlds = setmetatable({}, { __mode = "k" })

function Gridworld:setup()
  worlds[self.options] = worlds[self.options] or World(self.options)
  self.world, self.episode = worlds[self.options], 0
  if self.options.observation ~= "image" then self:note_unused({ "center" }, "without observation=image") end
end

---@return envs.Spaces.options
function Gridworld:spaces()
  local map, options = self.world.map, self.options
  local size = options.observation == "image" and map.rows * map.columns or map.states
  local moves = { "up", "right", "down", "left" }
  local picture = options.observation == "image" and { map.rows, map.columns } or nil
  return {
    observation = size,
    picture = picture,
    actions = #moves,
    action_names = moves,
    max_steps = options.max_length,
  }
end

function Gridworld:reset()
  self.episode, self.length = self.episode + 1, 0
  -- Only training moves the goal on: a policy that is scored later must meet the same one.
  self.goal = self.world.goals[self.options.purpose == "training" and self.world:goal_index(self.episode) or 1]
  self.state = self.world:start(self.goal, self.rng)
end

---@return Tensor
function Gridworld:observe() return self.world:observation(self.state, self.goal) end

---@param action integer
---@return number reward
---@return boolean terminated
function Gridworld:step(action)
  self.state, self.length = self.world:step(self.state, action, self.rng), self.length + 1
  return self.state == self.goal and 1 or 0, self.state == self.goal
end

---@return table<string, number>
function Gridworld:metrics() return { length = self.length } end

---@param state table
---@return string
function Gridworld:render(state)
  return self.world.map:draw(tables.merge({ [state.goal] = "G" }, { [state.state] = "A" }))
end

--- The best action in each state, by world and goal.
---@type table<gridworld.World, table<integer, integer[]>>
local routes = setmetatable({}, { __mode = "k" })

Gridworld.baselines.shortest_path = {
  role = "bound",
  act = function(self)
    local known = routes[self.world] or {}
    routes[self.world] = known
    known[self.goal] = known[self.goal] or select(2, self.world:expected_length(self.goal, "shortest_path", 1 << 20))
    return known[self.goal][self.state]
  end,
}

return Gridworld
