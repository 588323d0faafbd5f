--- The words after a command.
local fail = require "sojourn.core.fail"

local words = {}

--- Reads `key=value`, `--key=value` and `--key value`. A `--key` with no value after it is true.
---@param given string[]
---@param most integer plain words that the command takes
---@param usage string
---@return string[] plain
---@return table<string, string> options
---@return boolean wants_help
function words.parse(given, most, usage)
  local plain, options, wants_help, position = {}, {}, false, 1
  while given[position] do
    local word, following = given[position], given[position + 1]
    local key, value = word:match("^%-?%-?([%a_][%w_.-]*)=(.*)$")
    if word == "--help" or word == "-h" then
      wants_help = true
    elseif not key and word:find("^%-%-.") then
      local has_value = following and not following:find("^%-%-") and not following:find("^[%a_][%w_.]*=")
      key, value, position = word:sub(3), has_value and following or "true", position + (has_value and 1 or 0)
    elseif not key then
      plain[#plain + 1] = word
      if #plain > most or word:find("^%-") then fail("expected key=value, got %s; usage: sojourn %s", word, usage) end
    end
    if key then options[key:gsub("%-", "_")] = value end
    position = position + 1
  end
  return plain, options, wants_help
end

return words
