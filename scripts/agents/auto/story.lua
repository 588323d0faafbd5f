--- What `auto` tried and what won, for the reader of its results.
local env_options = require "sojourn.agents.auto.env_options"
local sojourn = require "sojourn"

local story = {}

---@param value any
---@return string
local function typed(value)
  if type(value) == "table" then
    local items = {}
    for index, item in ipairs(value) do
      items[index] = typed(item)
    end
    return "[" .. table.concat(items, ",") .. "]"
  end
  local short = math.type(value) == "float" and ("%.15g"):format(value)
  if short and tonumber(short) ~= value and value < math.huge then return ("%.17g"):format(value) end
  return short or tostring(value)
end

--- `key=value` as one word of a shell's command.
---@param key string
---@param value any
---@return string
local function word(key, value)
  local plain = key .. "=" .. typed(value)
  if not plain:find("[^%w_=.,/+-]") then return plain end
  return "'" .. plain:gsub("'", [['\'']]) .. "'"
end

--- The command that trains the leader again, to the same weights.
---@param auto run.Experiment
---@return string
function story.command(auto)
  local leader, options, words = auto.leader, env_options.of(auto, auto.run.config.given), {}
  for key, value in pairs(leader.settings) do
    options[key] = value
  end
  options.seed, options["eval.greedy"] = auto.options.seed, leader.policy.greedy
  for _, key in ipairs(auto.look.has_limits and { "eval.episodes", "eval.max_episodes" } or {}) do
    options[key] = auto.options[key] -- which set the margin that is kept from them
  end
  if leader.state.iteration < options.iterations then
    options.iterations, options.schedule_iterations = leader.state.iteration, options.iterations
  end
  for key, value in pairs(options) do
    words[#words + 1] = word(key, value)
  end
  table.sort(words)
  local env = type(env_options.name(auto)) == "string" and env_options.name(auto) or auto.env.name
  return ("sojourn run %s %s %s"):format(leader.experiment, word("env", env), table.concat(words, " "))
end

--- Adds the notes, and writes `candidates.csv`.
---@param auto run.Experiment
---@param scores run.Scoreboard
function story.tell(auto, scores)
  local metric, rows, tried = scores.metric.name, {}, {}
  for _, candidate in ipairs(auto.candidates) do
    for round, value in ipairs(candidate.values) do
      rows[#rows + 1] = { candidate = candidate.name, iteration = round, [metric] = value == value and value or nil }
    end
    local last = candidate.values[#candidate.values]
    local figure = last == last and ("%.5g"):format(last) or "none"
    tried[#tried + 1] = ("%s (%s in round %d)"):format(candidate.name, figure, #candidate.values)
  end
  sojourn.csv.write(auto.run:file("candidates.csv"), rows, { columns = { "candidate", "iteration", metric } })
  scores:note("auto tried these, with their last %s on validation inputs: %s.", metric, table.concat(tried, ", "))
  scores:note(
    "The winner is %s: %s%s.%s",
    auto.leader.name,
    auto.leader.about,
    #auto.leader.values < auto.round and (", as it stood after round %d"):format(#auto.leader.values) or "",
    auto.leader.adapter and "" or " This trains it again: " .. story.command(auto)
  )
end

return story
