--- Names as people spell them.
local native = require "sojourn.csv.source.native"

local names = {}

--- Longer text is no name, and sorting a long run of accents takes quadratic time.
local MOST_NAME_BYTES = 1024

---@param name string
---@return boolean
local function needs_unicode(name) return #name <= MOST_NAME_BYTES and name:find("[\x80-\xFF]") ~= nil end

--- Without the spaces around it, and with no-break spaces as plain ones.
---@param cell string
---@return string
function names.trim(cell)
  if cell:find("\u{A0}", 1, true) then cell = cell:gsub("\u{A0}", " ") end
  local first = cell:find("%S")
  return first and cell:match(".*%S", first) or ""
end

--- With each accent in one spelling, since an é may be saved as one character or as two.
---@param name string
---@return string
function names.normal(name) return needs_unicode(name) and native.normalize(name) or name end

--- "Arrival rate", "arrival-rate" and "# arrival.rate" are all "arrival_rate".
---@param name string
---@return string
function names.plain(name)
  name = names.trim(name):gsub("^#%s*", ""):gsub("[%s.-]+", "_")
  return needs_unicode(name) and native.normalize(name, true) or name:lower()
end

return names
