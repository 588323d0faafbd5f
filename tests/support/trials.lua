-- Runs that meet mishaps, and the proof that they end as unbroken ones do.
local TINY = require "tests.support.tiny"
local crc32c = require("sojourn.core.checksum").crc32c
local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local trials = { ITERATIONS = 6 }

local COMMON = {
  iterations = trials.ITERATIONS,
  checkpoint_every = 2,
  validate_every = 2,
  validation_episodes = 4,
  ["eval.episodes"] = 4,
  threads = 1,
}

local function is_timing(name) return name:find("_seconds$") or name:find("_per_second$") end

--- Adds an event file to what TensorBoard shows: by step, the scalars but for timings. The start of a session drops the
--- steps from its own on. A record that is cut off ends the file, and a damaged one is an error.
local function add_events(shown, bytes)
  local position = 1
  local function checked(length)
    local contents, stored
    contents, stored, position = ("<c%dI4"):format(length):unpack(bytes, position)
    local crc = crc32c(contents)
    assert(stored == ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF, "a record does not match its checksum")
    return contents
  end
  while position + 8 <= #bytes and position + 15 + ("<I8"):unpack(bytes, position) <= #bytes do
    local event = checked((("<I8"):unpack(checked(8))))
    local step = event:byte(10) == 0x10 and event:byte(11) -- which follows the time
    local words = { step }
    for tag, value in event:gmatch("([%a][%w_]+)\x15(....)") do
      words[#words + 1] = not is_timing(tag) and ("%s=%a"):format(tag, (("<f"):unpack(value))) or nil
    end
    if step and event:byte(12) == 0x3A then
      shown = table.move(shown, 1, step - 1, 1, {})
    elseif step then
      shown[#shown + 1] = table.concat(words, " ")
    end
  end
  return shown
end

local function without_timings(metrics)
  local lines = require("sojourn.csv.native").parse(metrics, ",")
  local function kept(line)
    return table.concat(tables.map(line, function(cell, at) return is_timing(lines[1][at]) and "" or cell end), ",")
  end
  return table.concat(tables.map(lines, kept), "\n")
end

--- Every file under a folder by its name, with all that does not depend on a clock.
function trials.contents(folder, prefix, found)
  prefix, found = prefix or "", found or {}
  local shown = {}
  for _, name in ipairs(files.list(folder)) do
    local path, key = folder .. "/" .. name, prefix .. name
    if files.kind(path) == "folder" then
      trials.contents(path, key .. "/", found)
    elseif name:find("tfevents.*sojourn$") then
      shown = add_events(shown, files.read(path))
      found[prefix .. "events"] = table.concat(shown, "\n")
    else
      local read = name == "metrics.csv" and without_timings
      found[key] = (read or tostring)(files.read(path))
    end
  end
  return found
end

--- Asserts that two folders hold the same files with the same bytes, timings aside.
function trials.same_folder(expected, actual)
  local ours, theirs = trials.contents(expected), trials.contents(actual)
  for _, name in ipairs(tables.sorted_keys(tables.merge(ours, theirs))) do
    if ours[name] ~= theirs[name] then
      local function shown(bytes)
        return not bytes and "no such file" or utf8.len(bytes) and bytes:sub(1, 2000) or "bytes"
      end
      error(("%s differs; expected\n%s\ngot\n%s"):format(name, shown(ours[name]), shown(theirs[name])), 2)
    end
  end
end

local Trial = {}
Trial.__index = Trial

--- A tiny training that is yet to start, in the folder `path`. `launcher` goes before each of its commands.
function trials.new(experiment, changes, launcher)
  local options, words = tables.merge(TINY[experiment], COMMON, changes), {}
  for _, key in ipairs(tables.sorted_keys(options)) do
    words[#words + 1] = key .. "=" .. json.encode(options[key]):gsub('"', "")
  end
  local trial = { experiment = experiment, words = words, launcher = launcher or "", path = support.folder() .. "/run" }
  return setmetatable(trial, Trial)
end

--- Starts the run, or resumes it if it has begun, as a cluster's job does. See mishap.lua for the moment.
function Trial:go_on(moment)
  local words = files.kind(self.path .. "/config.json") and { "resume", self.path, "threads=1" }
    or tables.join({ "run", self.experiment, "out=" .. self.path }, self.words)
  if moment then
    local described = json.encode(tables.merge(moment, { experiment = self.experiment }))
    words = tables.join({ support.root .. "/tests/support/mishap.lua", described }, words)
  end
  -- Through a pipe, since a limit on the size of files would cut the messages short.
  local line = self.launcher .. "sojourn " .. table.concat(tables.map(words, support.quoted), " ")
  local output = support.shell(("(%s; echo status $?) 2>&1 | cat"):format(line)).stdout
  return tonumber(output:match("status (%d+)\n$")), output
end

--- Goes on to the end, and returns the folder.
function Trial:finish()
  local status, output = self:go_on()
  if status ~= 0 then error(output, 2) end
  return self.path
end

--- The iteration of the checkpoint `latest`, which must be whole.
function Trial:saved_iteration()
  local _, metadata = sojourn.store.load(self.path .. "/checkpoints/latest.safetensors")
  return json.decode(metadata.progress).iteration
end

return trials
