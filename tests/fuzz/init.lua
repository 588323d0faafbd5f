-- What the fuzz targets share. A target is a file in targets/ that returns `seeds`, a list of good inputs, and
-- `run(bytes)`, which hands an input to a parser. It may fail, but only with one of Sojourn's own messages.
local files = require "sojourn.core.files"
local rl = require "sojourn.rl"
local tables = require "sojourn.core.tables"

local fuzz = {
  scratch = nil, -- a folder for the target's files, set before it loads
}

--- Lua's own messages. They are looked for anywhere, since a caller may have put a file's name before them.
local FAULTS = {
  "attempt to ",
  "bad argument ",
  "assertion failed!",
  "has no integer representation",
  "index is nil",
  "index is NaN",
  "invalid value ",
  "invalid order function",
  "'for' ",
  "stack overflow",
  "not enough memory",
}

function fuzz.targets()
  return tables.map(files.list("tests/fuzz/targets"), function(name) return (name:gsub("%.lua$", "")) end)
end

function fuzz.load(name, scratch)
  fuzz.scratch = scratch
  return require("tests.fuzz.targets." .. name)
end

--- The path of a scratch file with these contents.
function fuzz.file(name, bytes)
  local path = fuzz.scratch .. "/" .. name
  os.remove(path) -- some file systems wait for the disk when a file is rewritten
  local file <close> = assert(io.open(path, "wb"))
  file:write(bytes)
  return path
end

--- Takes some steps in an env, which shows whether what was read is fit to use.
function fuzz.play(env, observation, info)
  local policy = rl.random_policy(env.spaces)
  if not observation then
    observation, info = env:reset()
  end
  for _ = 1, 4 do
    local results = { env:step((policy:act(observation, info))) }
    observation, info = results[1], results[5]
  end
end

--- Runs a target. If that shows a fault, returns a name for its kind, and the error with its traceback.
function fuzz.fault(target, bytes)
  local kind
  local _, report = xpcall(target.run, function(problem)
    local message = tostring(problem)
    kind = message:match("^sojourn/[%w_/]+%.lua:%d+")
    for _, words in ipairs(FAULTS) do
      local start = not bytes:find(words, 1, true) and message:find(words, 1, true)
      kind = kind or start and message:sub(start):gsub("%d+", "")
    end
    return kind and debug.traceback(message, 2)
  end, bytes)
  return kind, kind and report
end

--- For the harness: a function that runs an input, and one that changes an input. A fault in Lua does not stop the
--- search; the first input of each kind is kept in `findings`, with its error.
function fuzz.start(folder)
  local target, seen, count = fuzz.load(select(2, files.split(folder)), folder .. "/scratch"), {}, 0
  local function run(bytes)
    local kind, report = fuzz.fault(target, bytes)
    if not kind or seen[kind] then return end
    seen[kind], count = true, count + 1
    files.write(("%s/findings/error-%d"):format(folder, count), bytes)
    files.write(("%s/findings/error-%d.txt"):format(folder, count), report .. "\n")
  end
  return run, require("tests.fuzz.mutation")(target.seeds)
end

return fuzz
