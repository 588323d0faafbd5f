--- Schedules that are set by options. For a quantity such as `lr` those are `lr`, `final_lr`, `lr_schedule`, and
--- `lr_span`, the share of the run that the change takes.
local optim = require("sojourn").optim

local schedules = {}

--- The type of a `_schedule` option. A list has pairs of an iteration and a factor: after that iteration, the value is
--- the first one times the factor.
schedules.TYPE = '"constant"|"linear"|"geometric"|"step"|NonNegative[][]'

---@param name string
---@param from number
---@param changes number[][]
---@param updates integer in an iteration
---@return optim.Schedule
local function piecewise(name, from, changes, updates)
  local points = { { -1, from } }
  for index, change in ipairs(changes) do
    if #change ~= 2 or change[1] * updates <= points[index][1] then
      error(("%s_schedule must be pairs [iteration,factor] by rising iteration; see pair %d"):format(name, index), 0)
    end
    points[index + 1] = { change[1] * updates, from * change[2] }
  end
  return optim.piecewise { points = points, interpolate = false }
end

--- The schedule of a quantity, by update.
---@param options table with `iterations` and `updates` too
---@param name string
---@param final? number where it ends unless the options say, by default where it starts
---@return optim.Schedule
function schedules.from_options(options, name, final)
  local kind, from = options[name .. "_schedule"], options[name]
  local to = options["final_" .. name] or final or from
  local steps = options[name .. "_span"] * options.iterations * options.updates
  if type(kind) == "table" then return piecewise(name, from, kind, options.updates) end
  if kind == "constant" or from == to then return optim.constant(from) end
  if kind == "linear" or steps == 0 then return optim.linear { from = from, to = to, steps = steps } end
  if kind == "step" then return optim.piecewise { points = { { 0, from }, { steps, to } }, interpolate = false } end
  if from == 0 or to == 0 then
    error(("a geometric schedule needs %s and final_%s above 0, got %g and %g"):format(name, name, from, to), 0)
  end
  return optim.geometric { from = from, to = to, steps = steps }
end

return schedules
