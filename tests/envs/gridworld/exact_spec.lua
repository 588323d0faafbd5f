local gridworld = require "sojourn.envs.gridworld"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local function reference(name) return (sojourn.csv.read(support.fixture("options/" .. name .. ".csv"))) end

local function close(expected, actual) assert.near(expected, actual, math.max(1e-9, 1e-6 * math.abs(expected))) end

describe("exact results on a map", function()
  local rooms = gridworld.Map "four_rooms"

  it("match the reference on every map, built in or read from its file", function()
    for _, row in ipairs(reference "maps") do
      local map = gridworld.Map(support.fixture("options/" .. row.map .. ".map"))
      assert.equal(tostring(map), tostring(gridworld.Map(row.map)))
      assert.equal(row.states, map.states)
      for number = 1, 3 do
        close(row["sr_eigenvalue_" .. number], map:eigenvectors()[number + 1])
      end
      close(row.diffusion_time, map:diffusion_time())
    end
  end)

  it("have the reference's eigenvalues and eigenvectors", function()
    local matrix = rooms:successor_matrix()
    local values, vectors = rooms:eigenvectors()
    local walk_values, direct = gridworld.eigenvectors(rooms:walk_matrix()), select(2, gridworld.eigenvectors(matrix))
    for number, row in ipairs(reference "four_rooms_eigenvalues") do
      close(row.sr_eigenvalue, values[number])
      close(row.walk_eigenvalue, walk_values[number])
    end
    for state, row in ipairs(reference "four_rooms_eigenvectors") do
      assert.same({ row.row + 1, row.col + 1 }, rooms.cells[state])
      close(row.sr_from_start, matrix:get(rooms.start, state))
      for number = 0, 8 do
        close(row["e" .. number], vectors:get(number + 1, state))
        close(row["e" .. number], direct:get(number + 1, state))
      end
    end
  end)

  it("have the reference's eigenoptions", function()
    local options = rooms:eigenoptions(16)
    for number, row in ipairs(reference "four_rooms_eigenoptions") do
      local letters = tables.map(options[number].policy, function(action) return ("URDLT"):sub(action, action) end)
      assert.equal(row.policy, table.concat(letters))
      close(row.value_sum, sojourn.tensor.new(options[number].values, "float64"):sum():item())
    end
  end)

  it("have the reference's diffusion times", function()
    local rows, times = reference "four_rooms_diffusion", rooms:diffusion_times(rooms:eigenoptions(64))
    assert.equal(#rows, #times)
    for number, row in ipairs(rows) do
      close(row.moves, times[number].moves)
      close(row.decisions, times[number].decisions)
    end
    close(rows[3].moves, rooms:diffusion_time(2))
  end)

  it("have the reference's expected lengths", function()
    for _, row in ipairs(reference "four_rooms_goals") do
      for start, column in pairs { map = "_from_start", random = "_mean" } do
        local given = { goal_locations = { row.goal_row + 1, row.goal_col + 1 }, slip = row.slip, start = start }
        local world = sojourn.envs.make("gridworld", given).model.world
        close(row["optimal" .. column], world:expected_length(world.goals[1], "shortest_path", 1e6))
        if row.goal_row == 6 and (row.slip > 0) == (start == "map") then -- a random walk takes long to solve
          close(row["walk" .. column], world:expected_length(world.goals[1], "random_walk", 1e6))
        end
      end
    end
  end)

  it("count a cut-off", function()
    local world = sojourn.envs.make("gridworld", { map = support.file("pair.map", "SG") }).model.world
    close(1 + 3 / 4 + 9 / 16, world:expected_length(2, "random_walk", 3))
  end)

  it("tell the greedy option from the one that looks ahead", function()
    local corridor, potential = gridworld.Map(support.file("corridor.map", "....")), { 1, 0.9, 5, 0 }
    assert.equal("o>o<", corridor:draw(corridor:greedy_option(potential).policy))
    assert.equal(">>o<", corridor:draw(corridor:eigenoption(potential).policy))
  end)

  it("score subspaces by their widest angle, whatever the basis", function()
    local plane = { { 1, 0, 0 }, { 0, 1, 0 } }
    close(1, gridworld.subspace_score(plane, { { 1, 1, 0 }, { 3, -1, 0 } }))
    close(math.cos(0.3), gridworld.subspace_score(plane, { { 2, 0, 0 }, { 1, math.cos(0.3), math.sin(0.3) } }))
  end)

  it("refuse what has no answer", function()
    assert.equal(math.huge, (gridworld.Map(support.file("split.map", "..X..")):diffusion_time(2)))
    support.fails("gamma must be below 1", rooms.successor_matrix, rooms, 1)
    support.fails("at most 206 options", rooms.eigenoptions, rooms, 207)
    support.fails("goes in circles", rooms.diffusion_time, rooms, { { policy = { 2, 4 } } }) -- right, then left
    support.fails("each of the 104 states", rooms.eigenoption, rooms, { 1, 2 })
  end)
end)
