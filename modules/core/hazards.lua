--- What a user's code has done that no seed or checkpoint governs.
local native = require "sojourn.core.hazards.native"
local tables = require "sojourn.core.tables"

local hazards = {}

local WARNINGS = {
  random = "math.random is outside the seeded streams, so policies meet different luck, and a run neither repeats nor "
    .. "resumes exactly. Use self.rng:uniform() or self.rng:integer(n).",
  pairs = "pairs and next visit keys that are tables or functions in another order in each process. If that order "
    .. "matters, a run neither repeats nor resumes exactly. Key the table by numbers or names, or keep a list.",
}

--- A warning for each kind that has occurred since the last call.
---@return string[] warnings which start with the place
function hazards.take()
  local places = native.take()
  return tables.map(tables.sorted_keys(places), function(kind) return places[kind] .. WARNINGS[kind] end)
end

return hazards
