--- What `sojourn task RUN NAME` can do with a run of `options`. Pictures are shown in the order of their names.
local charts = require "sojourn.agents.options.charts"
local gridworld = require "sojourn.envs.gridworld"
local sojourn = require "sojourn"
local successors = require "sojourn.agents.options.successors"
local plot = sojourn.plot

local tasks = {}

--- The run's eigenvectors: from what it learned, or the exact ones if it was given those.
---@param experiment run.Experiment
---@return options.Spectrum
local function spectrum_of(experiment)
  if experiment.successors then return experiment.successors:decompose() end
  local values, vectors = experiment.env.model.world.map:eigenvectors(experiment.options.gamma)
  return { values = values, vectors = vectors }
end

--- The options of the first `count` directions, or of as many as there are.
---@param experiment run.Experiment
---@param spectrum options.Spectrum
---@param count integer
---@return gridworld.Option[]
local function solve_options(experiment, spectrum, count)
  local skipped, options = experiment.options.first_eigenoption, {}
  count = math.min(count, math.max(1, 2 * (#spectrum.vectors - skipped)))
  for index, potential in ipairs(gridworld.potentials(spectrum.vectors, count, skipped):totable()) do
    options[index] = experiment.env.model.world.map:eigenoption(potential)
  end
  return options
end

---@param applies any
---@param experiment run.Experiment
---@param lacking string
local function expect(applies, experiment, lacking)
  local format = "the task %s does not apply to %s, which has no %s"
  if not applies then error(format:format(experiment.run.config.task, experiment.options.agent, lacking), 0) end
end

---@param experiment run.Experiment
---@param count integer
local function draw_matrices(experiment, count)
  local run, map, learned = experiment.run, experiment.env.model.world.map, experiment.successors
  local function draw(name, title, values, across)
    local reach = across == "feature" and values:abs():max():item() or nil
    local chart =
      { title = title, values = values, x_label = across, y_label = "state", high = reach, low = reach and -reach }
    run:plot(name, plot.heatmap(chart))
  end
  if learned and learned.tabulate then
    local features, successor_features = learned:tabulate()
    draw("features", "Features", features, "feature")
    draw("sr_matrix", "Successor features", successor_features, "feature")
    return
  end
  local matrix = learned and learned.matrix or map:successor_matrix(experiment.options.gamma)
  draw("sr_matrix", "Successor representation", matrix, "later state")
  for drawn = 1, math.min(count, map.states) do
    local state = (drawn - 1) * map.states // math.min(count, map.states) + 1 -- spread over the map
    local title = ("Successors of row %d, column %d"):format(table.unpack(map.cells[state]))
    run:plot(
      ("sr_state_%03d"):format(state),
      map:picture { title = title, values = matrix[state], value_label = "visits" }
    )
  end
end

tasks.build_sr_matrix = {
  description = "draws the successor representation, its eigenvectors and their options",
  options = { { "count", 16, "Count", "How many are drawn." } },
  run = function(experiment, given)
    expect(experiment.successors or experiment.agent.directions, experiment, "successor representation")
    local run, map, spectrum = experiment.run, experiment.env.model.world.map, spectrum_of(experiment)
    draw_matrices(experiment, given.count)
    local skipped = spectrum.features and 1 or 0 -- centring has removed the constant
    local values = spectrum.values:narrow(1, 1 + skipped, #spectrum.values - skipped)
    local series = { { x = sojourn.tensor.range(1 + skipped, #spectrum.values), y = values, style = "points" } }
    local kind = (spectrum.features or experiment.options.directions == "online") and "singular value" or "eigenvalue"
    run:plot("eigenvalues", plot.lines { title = "Spectrum", x_label = "eigenvector", y_label = kind, series = series })
    charts.plot_eigenvectors(run, map, spectrum.vectors, 1, given.count, "eigenvector_%03d")
    local drawn = math.max(1, given.count - experiment.options.first_eigenoption)
    for index, option in ipairs(solve_options(experiment, spectrum, 2 * drawn)) do
      local title = "Eigenoption " .. index
      run:plot(("option_%03d_value"):format(index), map:picture { title = title .. ": value", values = option.values })
      local chart = { title = title .. ": policy", values = option.potential, policy = option.policy, signed = true }
      run:plot(("option_%03d_policy"):format(index), map:picture(chart))
    end
    if experiment.successors then
      local scores = sojourn.run.Scoreboard(run.config.metric)
      successors.score(scores, experiment.successors, map)
      run:record(scores)
    end
  end,
}

tasks.option = {
  description = "draws the greedy option of each direction, and diffusion time against the number of eigenoptions",
  options = {
    { "count", 16, "Count", "How many are drawn." },
    { "diffusion_options", 64, "Count", "The most options for which the diffusion time is computed." },
  },
  run = function(experiment, given)
    expect(experiment.successors or experiment.agent.directions, experiment, "directions")
    local run, map, spectrum = experiment.run, experiment.env.model.world.map, spectrum_of(experiment)
    for index, option in ipairs(solve_options(experiment, spectrum, given.count)) do
      local policy = map:greedy_option(option.potential).policy
      local chart = { title = "Greedy option " .. index, values = option.potential, policy = policy, signed = true }
      run:plot(("option_%03d"):format(index), map:picture(chart))
    end
    local times = map:diffusion_times(solve_options(experiment, spectrum, given.diffusion_options))
    sojourn.csv.write(run:file("diffusion.csv"), times, { columns = { "options", "moves", "decisions" } })
    local series = { { name = "moves", x = {}, y = {} }, { name = "decisions", x = {}, y = {} } }
    for _, line in ipairs(series) do
      for index, time in ipairs(times) do
        line.x[index], line.y[index] = time.options, time[line.name]
      end
    end
    local chart =
      { title = "Diffusion time", x_label = "eigenoptions", y_label = "mean between two states", log_y = true }
    chart.series, chart.levels = series, { { name = "no options", y = times[1].moves } }
    run:plot("diffusion", plot.lines(chart))
  end,
}

tasks.eigenoption = {
  description = "draws the options that oc or eoc has learned",
  run = function(experiment)
    expect(experiment.agent and experiment.agent.layout.terminations, experiment, "learned options")
    local run, agent = experiment.run, experiment.agent
    run:plot("greedy_option", charts.greedy(agent))
    for option = 1, agent.layout.options do
      run:plot(("option_%03d"):format(option), charts.learned_option(agent, option))
      if agent.directions then
        local chart =
          { title = "Potential of option " .. option, values = agent.directions.potentials[option], signed = true }
        run:plot(("option_%03d_potential"):format(option), agent.world.map:picture(chart))
      end
    end
  end,
}

return tasks
