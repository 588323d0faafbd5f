-- `sojourn assault.lua ROOT TOUR`, in an empty folder: overhears the sound calls of a tour, then makes each again with
-- one thing wrong. Prints a line for each fault. The file `call` always names the call under way, in case of a crash.
--
-- SEED and ROUNDS choose the calls and their number. With MESSAGES set, every error is printed too.
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(arg[1], arg[1], package.path)
local class = require "sojourn.core.class"
local diagnose = require "sojourn.core.diagnose"
local manual = require "sojourn.cli.manual"
local process = require "sojourn.system.process"
local sojourn = require "sojourn"
local spoil = require "tests.robustness.spoil"
local surface = require "tests.robustness.surface"
local tables = require "sojourn.core.tables"
local tour = require("tests.robustness.tours." .. arg[2])
local tensor, random, pick = sojourn.tensor, math.random, spoil.pick

local SEED, ROUNDS = tonumber(os.getenv("SEED") or 1), tonumber(os.getenv("ROUNDS") or 1)
local KEPT_CALLS, GUESSES = 12, 30
local TICK, SPARE_TICKS, MOST_TICKS = 1000, 300, 30000 -- a tick is a count of Lua instructions

local everything = surface.list()
local targets = tables.filter(everything, function(target) return tables.find(tour.modules, target.module) end)
local journal, kernels, start_process = assert(io.open("call", "w")), tensor.kernels(), process.start

--- Sound calls by target, and sound values by the name of their type.
local calls, values

local function keep(lists, key, item)
  local list = lists[key] or { offered = 0 }
  lists[key], list.offered = list, list.offered + 1
  local position = list.offered <= KEPT_CALLS and list.offered or random(list.offered)
  if position <= KEPT_CALLS then list[position] = item end
end

--- The arguments before those that are declared: the object of a method, or the class of a constructor.
local function leading(target) return (target.name:find(":") or target.member == "__call") and 1 or 0 end

local function heard(target, arguments)
  keep(calls, target, arguments)
  local declared = target.declaration and target.declaration.parameters or {}
  for position = 1, arguments.n do
    local value, parameter = arguments[position], declared[position - leading(target)]
    if parameter and value ~= nil and type(value) ~= "string" then keep(values, parameter.type, value) end
    if position == 1 and target.name:find(":") then keep(values, target.name:match("^[^:]*"), value) end
  end
end

--- For a function that the tour leaves out: values of the declared types, from the other calls.
local function guessed_call(target)
  local kinds = tables.pluck(target.declaration and target.declaration.parameters or {}, "type")
  local arguments = { n = 0 }
  for _, kind in ipairs(tables.join({ target.name:match("^(.*):") }, kinds)) do
    arguments.n = arguments.n + 1
    arguments[arguments.n] = values[kind] and pick(values[kind]) or nil
  end
  return arguments
end

--- The options that an argument may hold, by its position.
local function option_names(target, arguments)
  local declaration, names = target.declaration, {}
  for position, parameter in ipairs(declaration and declaration.parameters or {}) do
    local declared = manual.find(parameter.type:match("[%w_.]+%.options"))
    names[position + leading(target)] = declared and tables.pluck(manual.fields(declared), "name")
  end
  if declaration and target.member == "__call" and manual.options(declaration)[1] then
    names[2] = tables.pluck(manual.options(declaration), "name")
  elseif target.name == "envs.make" then
    names[2] = tables.pluck(sojourn.envs.options(arguments[1]), "name")
  end
  return names
end

--- Calls within a budget of Lua instructions, since a huge count is often no error, only a long wait. Ending the call
--- as Ctrl-C would also tests that path. Returns the ticks used, then as `pcall` does.
local function call_within(budget, action, arguments)
  local ticks = 0
  debug.sethook(function()
    ticks = ticks + 1
    if ticks > budget and ticks % 100 == 0 then error("interrupted", 0) end
  end, "", TICK)
  local outcome = table.pack(xpcall(function()
    local results = table.pack(action(table.unpack(arguments, 1, arguments.n))) -- the user's line, so no tail call
    return results
  end, function(problem)
    debug.sethook()
    local is_ours = debug.getinfo(2, "S").what == "C" and debug.getinfo(3, "S").source:find("^=sojourn/")
    problem = diagnose(problem)
    local is_misplaced = type(problem) == "string"
      and (problem:find("^sojourn/") or is_ours and problem:find("^attempt to [^y]"))
    if is_misplaced then print(("FAULT an error is not at the user's line: %s"):format(problem)) end
    return problem
  end))
  debug.sethook()
  tensor.set_grad_enabled(true)
  return ticks, outcome[1], outcome[2]
end

--- Goes on to use what a wrong call made or changed.
local function use(value)
  tostring(value)
  if tensor.is_tensor(value) and value.requires_grad then value:sum():backward() end
  if type(value) == "function" then value(1) end
  if class.is_instance(value, class.known["envs.Env"]) then
    local rule = value:baseline(pick(value:baselines()).name)
    local observation, info = (value.total_steps > 0 and value.observe or value.reset)(value)
    for _ = 1, 12 do
      observation, _, _, _, info = value:step((rule:act(observation, info)))
    end
    value:render()
  elseif type(value) == "userdata" or type(value) == "table" then
    local target = pick(targets)
    for _ = 1, 200 do
      local arguments = calls[target] and pick(calls[target])
      if arguments and getmetatable(value) and getmetatable(arguments[1]) == getmetatable(value) then
        return target.holder[target.member](value, table.unpack(arguments, 2, arguments.n))
      end
      target = pick(targets)
    end
  end
end

--- The ticks of a sound call. Where the tour made none, keeps the first guess that works.
local function cost_of(target)
  local action = target.holder[target.member]
  if calls[target] then return (call_within(MOST_TICKS, action, calls[target][1])) end
  for _ = 1, GUESSES do
    local arguments = guessed_call(target)
    local ticks, succeeded = call_within(MOST_TICKS, action, arguments)
    if succeeded then
      keep(calls, target, arguments)
      return ticks
    end
  end
  return 0
end

local function attack(target, budget)
  local action, sound = target.holder[target.member], calls[target] and pick(calls[target]) or guessed_call(target)
  local arguments, first = tables.merge(sound), target.member == "__call" and leading(target) + 1 or 1
  local function again() action(table.unpack(sound, 1, sound.n)) end
  local change, is_in_object, undo = spoil.call(arguments, first, option_names(target, sound), again)
  local second, _, undo_second = "", nil, nil
  if random(6) == 1 then
    second, _, undo_second = spoil.call(arguments, first, option_names(target, sound), again)
  end
  local call = ("%s with %s %s"):format(target.name, change, second)
  journal:seek("set")
  journal:write((call .. (" "):rep(300)):sub(1, 300)):flush()

  local _, succeeded, outcome = call_within(budget, action, arguments)
  if succeeded then
    call_within(SPARE_TICKS, use, { outcome[1], n = 1 })
    call_within(SPARE_TICKS, use, { arguments[1], n = 1 })
  elseif os.getenv("MESSAGES") then
    local problem = type(outcome) == "string" and outcome or type(outcome)
    print(("MESSAGE %s%s -> %s"):format(is_in_object and "(field) " or "", call, problem:gsub("\n", " ")))
  end
  if undo_second then undo_second() end
  undo()
end

math.randomseed(SEED)
local works, made = {}, 0
for round = 1, ROUNDS do
  calls, values = {}, {}
  tensor.kernels(kernels)
  sojourn.system.threads(1)
  rawset(process, "start", start_process)
  surface.overhear(everything, heard, function() tour.visit("round" .. round, arg[1]) end)
  -- A child would be out of the budget's reach.
  rawset(process, "start", function() error("no process is started here", 0) end)

  local order = {}
  for _, target in ipairs(targets) do
    local ticks = cost_of(target)
    works[target] = works[target] or calls[target] ~= nil
    -- Fewer of the slow ones, and more of those with many options.
    for _ = 1, math.ceil((tour.attacks[target.name] or tour.attacks[1]) / (1 + ticks / SPARE_TICKS)) do
      table.insert(order, random(#order + 1), { target, 2 * ticks + SPARE_TICKS })
    end
  end
  for _, each in ipairs(order) do
    attack(each[1], each[2])
  end
  made = made + #order
end

for _, target in ipairs(targets) do
  if target.is_public and not works[target] and not target.name:find(tour.unreachable or "^$") then
    print(("FAULT %s has no sound call to start from; add one to tours/%s.lua"):format(target.name, arg[2]))
  end
end
print(("%d wrong calls to %d functions"):format(made, #targets))
