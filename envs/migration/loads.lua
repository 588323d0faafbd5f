--- The mean number of background tasks a slot on each server.
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local tensor = require "sojourn.tensor"

--- Those of the paper's two experiments, from the south-west, row by row.
-- stylua: ignore
local PUBLISHED = {
  sf = {
    11,  8, 20,  9, 18, 18,  9, 17,
    12, 17,  9, 17, 14, 10,  5,  7,
    12,  8, 20, 10, 14, 12, 20, 14,
     8,  6, 15,  7, 18,  9,  8, 18,
    17,  7, 11, 11, 13, 14,  8, 18,
    13, 17,  6, 18, 17, 18, 18,  7,
     9,  6, 12, 10,  9,  8, 20, 14,
    11, 15, 14,  6,  6, 15, 16, 20,
  },
  rome = {
     7, 10,  8, 14, 15,  6, 20, 18,
    11, 17, 20,  9,  8, 14,  9, 15,
     8, 17,  9,  9, 10,  7, 17, 10,
    13, 12,  5,  8, 10, 13, 19, 15,
    10,  9, 10, 18, 12, 13,  5, 11,
     7,  8,  8, 19, 15, 15,  6, 10,
     5, 20, 17,  5,  5, 16,  5, 19,
    19, 19,  9, 20, 17, 14, 17, 17,
  },
}

local loads = {}

--- The option `background_load`, or what stands in for it.
---@param options table
---@param servers integer
---@return string|number|number[]
function loads.source(options, servers)
  if options.background_load then return options.background_load end
  return servers == #PUBLISHED.sf and "sf" or "random"
end

--- A random load has a seed of its own, so that runs with different seeds face one problem.
---@param options table
---@param servers integer
---@return number[]
function loads.of(options, servers)
  local wanted = loads.source(options, servers)
  if wanted == "random" then
    return random.new(options.load_seed, "background_load"):integer(5, 20, { servers }):totable()
  end
  if type(wanted) == "number" then return tensor.full(servers, wanted, "float64"):totable() end
  local load = PUBLISHED[wanted] or wanted
  if #load ~= servers then
    fail(
      "migration: background_load has %d values, and %d by %d cells need %d",
      #load,
      options.cols,
      options.rows,
      servers
    )
  end
  return load --[[@as number[] ]]
end

return loads
