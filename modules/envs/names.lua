--- What an env calls its observations and actions.
local fail = require "sojourn.core.fail"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local names = {}

--- Where an env gives no names they are numbered, as in `observation_2` and `action 3`.
---@public
---@class envs.Names
---@field observations string[] A name for each number, a matrix's row by row.
---@field actions string[] A name for each choice, the groups one after another; or for each real number.
---@field groups? string[] A name for each group.

--- The lists that an env has given, each by its field of `envs.Names`. They are no part of its state.
---@type table<envs.Env, table<string, string[]>>
local given_by = setmetatable({}, { __mode = "k" })

---@param list? string[]
---@param counts integer[] the lengths that it may have
---@param parts integer[]? the sizes of the parts within which names must differ, unless that is the whole list
---@param place string
local function check(list, counts, parts, place)
  if not list then return end
  if not tables.find(counts, #list) then
    fail("%s must have %s names, got %d", place, table.concat(tables.distinct(counts), " or "), #list)
  end
  local before = 0
  for _, size in ipairs(parts or { #list }) do
    local seen = {}
    for position = before + 1, before + size do
      local name = list[position]
      if not name:find("%S") or name:find("%c") or not utf8.len(name) then
        fail("%s: name %d must be one line of text in UTF-8, got %s", place, position, text.valid(text.show(name)))
      end
      if seen[name] then fail("%s has %s twice", place, text.show(name)) end
      seen[name] = true
    end
    before = before + size
  end
end

--- Checks the names that `spaces()` has returned, and keeps them.
---@param env envs.Env
---@param declared envs.Spaces.options
function names.keep(env, declared)
  local spaces, place = env.spaces, env.name .. ": spaces(): "
  local rows, columns = spaces.observation[1], spaces.observation[2]
  if declared.group_names and not spaces.groups then fail("%sgroup_names needs actions in groups", place) end
  check(declared.observation_names, { rows * (columns or 1), columns }, nil, place .. "observation_names")
  check(declared.action_names, { spaces.actions }, spaces.groups, place .. "action_names")
  check(declared.group_names, { #(spaces.groups or {}) }, nil, place .. "group_names")
  given_by[env] =
    { observations = declared.observation_names, actions = declared.action_names, groups = declared.group_names }
end

---@param pattern string such as "server %d"
---@param count integer
---@return string[]
function names.numbered(pattern, count)
  local list = {}
  for number = 1, count do
    list[number] = pattern:format(number)
  end
  return list
end

--- The names that an env has given, and no others. Those of a matrix's columns get the number of each row.
---@param env envs.Env
---@return { observations: string[]?, actions: string[]?, groups: string[]? }
function names.given(env)
  local given, shape = tables.map_values(given_by[env] or {}, tables.join), env.spaces.observation
  local columns = given.observations
  if columns and #columns < shape[1] * (shape[2] or 1) then
    given.observations = {}
    for row = 1, shape[1] do
      for _, column in ipairs(columns) do
        table.insert(given.observations, ("%s_%d"):format(column, row))
      end
    end
  end
  return given
end

---@param env envs.Env
---@return envs.Names
function names.of(env)
  local spaces, all = env.spaces, names.given(env)
  local shape = spaces.observation
  all.observations = all.observations or names.numbered("observation_%d", shape[1] * (shape[2] or 1))
  all.groups = all.groups or spaces.groups and names.numbered("action_%d", #spaces.groups)
  if spaces.low then
    all.actions = all.actions or spaces.actions == 1 and { "action" } or names.numbered("action_%d", spaces.actions)
  elseif not all.actions then
    local function choices(size) return names.numbered("action %d", size) end
    all.actions = tables.join(table.unpack(tables.map(spaces.groups or { spaces.actions }, choices)))
  end
  return all --[[@as envs.Names]]
end

--- The columns of a table of decisions. A choice has a column for its number and, if it has a name, one for that.
---@class envs.Columns
---@field observations string[] A column for each number of the observation.
---@field actions string[] A column for each group or real number.
---@field action_names string[] The columns for the names of the choices, if they have any.
---@field package choices string[][] the names of each group's

--- Columns that differ from each other and from the table's own.
---@param env envs.Env
---@param taken string[]
---@return envs.Columns
function names.columns(env, taken)
  local spaces, all, used = env.spaces, names.of(env), {}
  local function claim(name, prefix)
    while used[name] do
      name = prefix .. name
    end
    used[name] = true
    return name
  end
  for _, name in ipairs(taken) do
    used[name] = true
  end
  local columns, before = { actions = {}, action_names = {}, choices = {} }, 0
  for part, name in ipairs(spaces.low and all.actions or all.groups or { "action" }) do
    columns.actions[part] = claim(name, "action_")
    if not spaces.low and (given_by[env] or {}).actions then
      local size = (spaces.groups or { spaces.actions })[part]
      columns.action_names[part] = claim(name .. "_name", "action_")
      columns.choices[part], before = table.move(all.actions, before + 1, before + size, 1, {}), before + size
    end
  end
  columns.observations = tables.map(all.observations, function(name) return claim(name, "observation_") end)
  return columns
end

--- A float32 as its user would write it.
---@param number number
---@return number
local function shortest(number) return tonumber(("%.7g"):format(number)) or number end

--- Calls `put(column, value)` for each number of an observation.
---@param columns envs.Columns
---@param observation number[]
---@param put fun(column: string, value: any)
function names.put_observation(columns, observation, put)
  for index, column in ipairs(columns.observations) do
    put(column, shortest(observation[index]))
  end
end

--- The same for an action, which has a number for each group.
---@param columns envs.Columns
---@param action number[]
---@param put fun(column: string, value: any)
function names.put_action(columns, action, put)
  for part, column in ipairs(columns.actions) do
    put(column, shortest(action[part]))
    if columns.action_names[part] then put(columns.action_names[part], columns.choices[part][action[part]] or "") end
  end
end

--- The numbers of the legal choices, as "1 3 4".
---@param mask boolean[]
---@return string
function names.legal_choices(mask)
  return table.concat(tables.filter(tables.sorted_keys(mask), function(choice) return mask[choice] end), " ")
end

---@param values Operand
---@param width integer
---@param what string
---@return number[][]
local function rows_of(values, width, what)
  local all = tensor.as_tensor(values, "float64")
  if all:numel() == 0 or all:numel() % width ~= 0 then
    fail("label: %s must have %d numbers in each row, got shape %s", what, width, text.show(all.shape))
  end
  return all:reshape(-1, width):totable()
end

---@param env envs.Env
---@param observation Operand
---@param actions? Operand
---@return table[] rows
---@return string[] columns
function names.label(env, observation, actions)
  local columns, order = names.columns(env, {}), {}
  local seen = rows_of(observation, #columns.observations, "the observation")
  local done = actions and rows_of(actions, #columns.actions, "the actions")
  if done and #done ~= #seen then fail("label: there are %d observations but %d actions", #seen, #done) end
  local rows = tables.map(seen, function(numbers, index)
    local row = {}
    local function put(column, value)
      row[column] = value
      if index == 1 then order[#order + 1] = column end
    end
    names.put_observation(columns, numbers, put)
    if done then names.put_action(columns, done[index], put) end
    return row
  end)
  return rows, order
end

--- A line for each list that the env has given.
---@param env envs.Env
---@return string
function names.describe(env)
  local given, lines = names.given(env), {}
  for _, kind in ipairs { "observations", "groups", "actions" } do
    local list = given[kind]
    local shown = list and tables.map(text.abridged(#list, 16, 6), function(at) return at and list[at] or "..." end)
    lines[#lines + 1] = shown and ("\n  %s: %s"):format(kind, table.concat(shown, ", "))
  end
  return table.concat(lines)
end

return names
