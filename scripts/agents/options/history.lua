--- The log of an agent's episodes: a row of numbers for each, in the order of their ends.
local tensor = require("sojourn").tensor

local history = {}

--- The names of the numbers that are logged for an episode.
---@param layout options.Heads
---@return string[]
function history.columns(layout)
  local columns =
    { "worker", "episode", "total_steps", "goal_index", "length", "return", "termination_rate", "primitive_share" }
  for _, prefix in ipairs { "chosen_", "steps_" } do
    for option = 1, layout.choices do
      columns[#columns + 1] = prefix .. option
    end
  end
  return columns
end

--- The row of an episode that has ended.
---@param layout options.Heads
---@param episode options.Episode
---@param total_steps integer of all the workers
---@return number[]
function history.row(layout, episode, total_steps)
  local length, primitive_steps = episode.length, 0
  local row = { episode.worker, episode.number, total_steps, episode.goal_index, length, episode.won and 1 or 0 }
  for option = 1, layout.choices do
    row[8 + option], row[8 + layout.choices + option] = episode.chosen[option] or 0, episode.steps[option] or 0
    if option > layout.options then primitive_steps = primitive_steps + (episode.steps[option] or 0) end
  end
  row[7], row[8] = episode.terminations / length, primitive_steps / length
  return row
end

--- Adds the workers' episodes to the agent's history.
---@param agent options.Agent
---@param outcomes table[] of the workers
---@return table row of `metrics.csv`, with each loss as a mean over the steps
function history.add(agent, outcomes)
  local all, column, row = {}, {}, {}
  for _, outcome in ipairs(outcomes) do
    table.move(outcome.logs, 1, #outcome.logs, #all + 1, all)
  end
  if #all == 0 then return row end
  local logs = tensor.new(all, "float64")
  logs = logs:index_select(1, logs:select(2, 3):argsort())
  agent.history = agent.history and tensor.cat { agent.history, logs } or logs

  for position, name in ipairs(history.columns(agent.layout)) do
    column[name] = logs:select(2, position)
  end
  local steps = column.length:sum():item()
  row.episode, row.goal_index = column.episode:max():item(), column.goal_index:max():item()
  row.length, row["return"] = steps / #logs, column["return"]:mean():item()
  if agent.layout.terminations then
    row.termination_rate = (column.termination_rate * column.length):sum():item() / steps
    row.primitive_share = (column.primitive_share * column.length):sum():item() / steps
  end
  for _, outcome in ipairs(outcomes) do
    for name, sum in pairs(outcome.losses) do
      row[name] = (row[name] or 0) + sum / steps
    end
  end
  local cosines = outcomes[1].cosines
  if cosines then
    row.min_cosine, row.mean_cosine, row.max_cosine = cosines:min():item(), cosines:mean():item(), cosines:max():item()
  end
  return row
end

--- The steps of each episode of the schedule, summed over the workers that played it.
---@param agent options.Agent
---@return number[] steps
---@return integer[] workers
function history.by_episode(agent)
  local steps, workers = {}, {}
  for _, row in ipairs(agent.history and agent.history:totable() or {}) do
    local number, length = row[2], row[5]
    steps[number], workers[number] = (steps[number] or 0) + length, (workers[number] or 0) + 1
  end
  return steps, workers
end

return history
