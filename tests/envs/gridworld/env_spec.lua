local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function make(options) return sojourn.envs.make("gridworld", options) end

local function on_map(contents, options)
  local path = support.file("a.map", contents)
  return make(tables.merge({ map = path }, options))
end

local function goal_cells(options)
  local world = make(options).model.world
  return tables.map(world.goals, function(goal) return world.map.cells[goal] end)
end

describe("the gridworld", function()
  it("pays on entering the goal, and stays put at a wall or an edge", function()
    local env = on_map "S.\nXG"
    env:reset()
    for _, action in ipairs { 1, 3, 4 } do
      assert.same({ { 1, 0, 0 } }, env:step({ action }):totable())
    end
    env:step { 2 }
    assert.equal(".A\nXG", env:render())
    local _, reward, terminated, _, info = env:step { 3 }
    assert.same({ 1, true, 5 }, { reward[1], terminated[1], info.episodes[1].metrics.length })
  end)

  it("cuts an episode off without terminating it", function()
    local env = make { max_length = 1 }
    env:reset()
    local _, _, terminated, truncated = env:step { 1 }
    assert.same({ false, true }, { terminated[1], truncated[1] })
  end)

  it("slips to each other move a third of the time", function()
    local world, rng = on_map("G..\n.S.\n...", { slip = 0.3 }).model.world, sojourn.random.new(1)
    local shares = sojourn.tensor.zeros(9, "float64")
    for _ = 1, 20000 do
      local state = world:step(5, 2, rng)
      shares[state] = shares[state] + 1 / 20000
    end
    support.near({ 0, 0.1, 0, 0.1, 0, 0.7, 0, 0.1, 0 }, shares, 0.008)
  end)

  it("starts anywhere but on the goal, if told to", function()
    local counts = on_map(".G..", { start = "random", copies = 600 }):reset():sum(1)
    support.near({ 200, 0, 200, 200 }, counts, 0.2)
  end)

  it("shows walls, goal and agent in an image, centred or not", function()
    support.near({ { 3, 0, 1, 2 } }, (on_map("S.\nXG", { observation = "image", center = false }):reset()))
    support.near({ { 2, -1, 0, -1 / 3 } }, (on_map("S.\nXG", { observation = "image" }):reset()), 1e-6)
  end)

  it("moves the goal after exactly episodes_per_goal, and keeps the last", function()
    local env = on_map(".S.", { goal_locations = { { 1, 1 }, { 1, 3 } }, episodes_per_goal = 2, max_length = 1 })
    local rewards = {}
    env:reset()
    for episode = 1, 5 do
      rewards[episode] = select(2, env:step { 2 })[1]
    end
    assert.same({ 0, 0, 1, 1, 1 }, rewards)
  end)

  it("has the goals of both protocols, and another map's own", function()
    local world = make().model.world
    local paths = tables.map(world.goals, function(goal) return world:expected_length(goal, "shortest_path", 99) end)
    assert.same({ 8, 7, 19, 10, 6 }, paths)
    assert.same({ { 8, 10 }, { 10, 10 } }, goal_cells { preset = "doorway", seed = 27 })
    assert.same({ { 2, 5 } }, goal_cells { map = "two_rooms" })
    assert.equal(5, #goal_cells { goal_locations = "random" })
  end)

  it("has a shortest path that plays as computed", function()
    local env = make { preset = "doorway", copies = 20 }
    local episodes = sojourn.rl.evaluate(env, env:baseline "shortest_path", { episodes = 1000 })
    assert.near(15.0117, sojourn.rl.summarize(episodes).length, 0.9)
  end)

  it("reads a map with or without its size, as any editor saves it", function()
    for _, contents in ipairs {
      "2,2\nS.\nXG\nnotes",
      "\xEF\xBB\xBF2, 2\r\nS. \r\nXG",
      "\nS.\rXG\r\rnotes",
      "s.\n\nxg",
    } do
      assert.equal("S.\nXG", tostring(on_map(contents).model.world.map))
    end
  end)

  it("names the place of each fault in a map", function()
    for contents, words in pairs {
      ["2,3\nS.G\n.."] = "a.map:3: row 2 has 2 cells, but the map is 3 wide",
      ["3,2\nSG\n.."] = "ends after 2 of its 3 rows",
      ["SG\n.é"] = 'a.map:2: row 2, column 2 is "é"',
      ["##\nSG"] = 'row 1, column 1 is "#"',
      ["X?X\nS.G"] = 'row 1, column 2 is "?"',
      ["S,,G\nX,X,X"] = 'row 1, column 2 is ","',
      ["SG\n.S"] = "row 2, column 2 is a second S",
      ["SXG"] = "row 1, column 3 cannot be reached from row 1, column 1",
      ["S."] = "has no G",
      [".G"] = "has no S",
      ["XS"] = "at least 2 free cells",
      [""] = "no rows",
    } do
      support.fails(words, on_map, contents)
    end
    support.fails("row 1, column 1 is on a wall", make, { goal_locations = { { 1, 1 } } })
    support.fails("off the map", make, { goal_locations = { { 2, 14 } } })
    support.fails("on the start", make, { goal_locations = { 12, 2 } })
    support.fails("four_rooms", make, { map = "four_room" })
  end)
end)
