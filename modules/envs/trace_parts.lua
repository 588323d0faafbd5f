--- How a log of jobs is divided: training's come first, then validation's, and the latest are the test's.
local fail = require "sojourn.core.fail"

local parts = {}

--- Consecutive jobs of a trace.
---@class envs.TracePart
---@field first integer
---@field count integer

--- The options as an env declares them.
---@return table ...
function parts.options()
  local names = { "training", "validation", "test", "whole" }
  local part = {
    "trace_part",
    nil,
    names,
    "Which part of a trace is played. By default it is the one that goes with the purpose.",
  }
  local validation = {
    "validation_share",
    0.1,
    "Fraction",
    "The share of a trace that is kept for validation. It lies just before the test's part.",
  }
  return part,
    validation,
    { "test_share", 0.2, "Fraction", "The share at the end of a trace that is kept for the test." }
end

--- An env's hook `without_learning`: with nothing learned from a trace, none of it needs to be held out.
---@param options table
---@return table
function parts.without_learning(options)
  return { trace_part = options.trace and not options.trace_part and "whole" or nil }
end

---@param path string of the trace
---@param total integer its jobs
---@param name "training"|"validation"|"test"|"whole"
---@param shares { validation_share: number, test_share: number }
---@return envs.TracePart
function parts.of(path, total, name, shares)
  local test, validation = math.floor(total * shares.test_share), math.floor(total * shares.validation_share)
  local training = total - test - validation
  local first = name == "validation" and training + 1 or name == "test" and total - test + 1 or 1
  local count = ({ training = training, validation = validation, test = test, whole = total })[name]
  if count < 1 then
    fail("%s has %d jobs, which leaves none for %s; see validation_share and test_share", path, total, name)
  end
  return { first = first, count = count }
end

return parts
