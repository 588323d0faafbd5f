-- Changes one whole value of a text: a number, a word, a quoted string or what is in brackets. Or repeats an item of a
-- list, or a line.
local random = require "sojourn.random"
local tables = require "sojourn.core.tables"

local VALUES = { "%-?%d[%d.]*", "[%a_][%w_.]*", '"[^"]*"', "%b[]", "%b{}" }
local ITEMS = { "[^][(){},;\n]*[,;]", "[^\n]*\n" }
local AWKWARD = [=[0 -0 -1 1 2 0.5 1e-320 1e-9 1e9 1e308 1e999 nan inf -inf 0x10 1,234 2147483648 9223372036854775807
  -9223372036854775808 true false null "" "x" "nan" "%s" [] [0] [[],[1]] {} {"x":1}]=]

local function found(source, pattern)
  local matches = {}
  for match in source:gmatch(pattern) do
    matches[#matches + 1] = match
  end
  return matches
end

--- A function from an input and a seed to another input. Its new values are awkward ones, or come from `seeds`.
return function(seeds)
  local awkward = tables.join({ "" }, found(AWKWARD, "%S+"))
  local all_seeds, known = table.concat(seeds, "\n"), {}
  for _, pattern in ipairs(VALUES) do
    known[pattern] = found(all_seeds, pattern)
  end
  return function(bytes, seed)
    local rng = random.new(seed)
    local function any(list) return list[1] and list[rng:integer(#list)] end
    local repeats = rng:bernoulli(0.25)
    local pattern = any(repeats and ITEMS or VALUES)
    -- Starting anywhere reaches the inner brackets too.
    local first, last = bytes:find(pattern, rng:integer(#bytes + 1))
    if not first then
      first, last = bytes:find(pattern)
    end
    local value = repeats and first and bytes:sub(first, last):rep(rng:integer(0, 8))
      or not repeats and rng:bernoulli(0.4) and any(known[pattern])
      or any(awkward)
    return first and bytes:sub(1, first - 1) .. value .. bytes:sub(last + 1) or bytes .. value
  end
end
