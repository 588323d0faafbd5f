--- Choices that are made on validation inputs: a rule's parameters, and whether a policy draws its actions.
local stats = require "sojourn.stats"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local tuning = {}

--- The mean of the samples that are numbers, if any is.
---@param samples stats.Samples
---@return number?
function tuning.mean_of(samples)
  local list = tensor.new(samples, "float64"):flatten():totable()
  local known = tables.filter(list, function(sample) return sample == sample end)
  return known[1] and stats.mean(known)
end

---@param estimate run.Estimate
---@param metric string
---@return number[]
local function samples_in(estimate, metric)
  local samples = (estimate.figures or {})[metric]
  return samples and tensor.new(samples, "float64"):flatten():totable() or {}
end

---@param entrant run.Entrant
---@param metric string
---@return number[]
function tuning.samples_of(entrant, metric) return samples_in(entrant.estimate, metric) end

--- Plays a policy for its headline figure.
---@param trial run.Trial
---@param entrant run.Entrant
---@return number? value nil if it has none
---@return number[] samples
function tuning.value(trial, entrant)
  local samples = samples_in(trial:estimate(entrant), trial.scores.metric.name)
  return tuning.mean_of(samples), samples
end

--- Makes a policy greedy, unless it does better when it draws its actions.
---@param trial run.Trial
---@param entrant run.Entrant
function tuning.choose_greedy(trial, entrant)
  local policy, values = entrant.policy_for(trial.env), {}
  for _, way in ipairs { "greedy", "drawn" } do
    trial:announce(("trying %s actions"):format(way))
    policy.greedy = way == "greedy"
    values[way] = tuning.value(trial, entrant)
  end
  policy.greedy = not (values.drawn and trial.scores:is_better(values.drawn, values.greedy))
  trial.scores:note(
    "The learned policy %s, which did %s on validation inputs.",
    policy.greedy and "takes its likeliest action" or "draws its actions",
    values.greedy == values.drawn and "exactly as well as drawing" or "better"
  )
end

---@param parameters table
---@param names? string[]
---@return string
local function show(parameters, names)
  local function setting(name) return ("%s = %s"):format(name, text.show(parameters[name])) end
  return table.concat(tables.map(names or tables.sorted_keys(parameters), setting), ", ")
end

--- Whether the best value of a parameter is the least or the greatest that was tried, and no other did as well.
---@param tried { parameters: table, value: number? }[]
---@param best { parameters: table, value: number? }
---@param name string
---@return boolean
local function is_at_edge(tried, best, name)
  local chosen, below, above = best.parameters[name], false, false
  for _, other in ipairs(tried) do
    local value = other.parameters[name]
    if type(value) ~= "number" or value ~= chosen and other.value == best.value then return false end
    below, above = below or value < chosen, above or value > chosen
  end
  return below ~= above and math.abs(chosen) < math.huge
end

--- The best of a rule's candidates. It says which that is, and warns if a wider grid may hold a better one.
---@param trial run.Trial
---@param rule envs.Listed
---@param entrant_with fun(parameters: table): run.Entrant
---@param exact_value? fun(entrant: run.Entrant): number? A candidate for which it gives none is played.
---@return table parameters
function tuning.choose_parameters(trial, rule, entrant_with, exact_value)
  local scores, best = trial.scores, nil
  local tried = tables.map(rule.candidates, function(parameters)
    trial:announce("tuning " .. rule.name)
    local entrant = entrant_with(parameters)
    local exact = exact_value and exact_value(entrant)
    local outcome = { parameters = parameters, value = exact or tuning.value(trial, entrant), is_exact = exact ~= nil }
    if not best or outcome.value and scores:is_better(outcome.value, best.value) then best = outcome end
    return outcome
  end)
  ---@cast best -nil, +{ parameters: table, value: number?, is_exact: boolean }
  local ground = best.is_exact and "exact values" or "validation inputs"
  scores:note("%s is tuned on %s: %s.", rule.name, ground, show(best.parameters))
  local at_edge = tables.filter(
    tables.sorted_keys(best.parameters),
    function(name) return not rule.exhaustive and is_at_edge(tried, best, name) end
  )
  if at_edge[1] then
    local format = "Warning: %s is tuned to the edge of its grid (%s), so a wider grid may make it better."
    scores:warn(format, rule.name, show(best.parameters, at_edge))
  end
  return best.parameters
end

return tuning
