--- A video player fetches each chunk at one of several bitrates, over a link whose bandwidth comes and goes (Mao,
--- Netravali and Alizadeh, "Neural Adaptive Video Streaming with Pensieve", 2017). Action 1 is the lowest bitrate.
local sojourn = require "sojourn"
local tensor = sojourn.tensor

--- In seconds. A full buffer makes the player wait, in steps of PAUSE.
local CHUNK, ROUND_TRIP, FULL_BUFFER, PAUSE = 4, 0.08, 60, 0.5

--- The share of the bandwidth that carries video, and what a second of stalling costs, in Mbit/s of bitrate.
local PAYLOAD, STALL_COST = 0.95, 4.3

--- The chunks whose throughput the player remembers, and those that the rules average or plan over.
local HISTORY, WINDOW = 8, 5

--- A trace that carries fewer Mbit would have to be played over and over for one chunk.
local LEAST_CARRIED = 0.01

---@param trace { time: number[], bandwidth: number[] }
---@return string? problem
---@return integer? row
local function check_trace(trace)
  local carried = 0
  for row = 2, #trace.time do
    if trace.time[row] < trace.time[row - 1] then return "the time goes back", row end
    carried = carried + trace.bandwidth[row] * (trace.time[row] - trace.time[row - 1])
  end
  if carried < LEAST_CARRIED then return "a trace needs two rows or more, and some bandwidth after its first" end
end

local Bitrate = sojourn.envs.define {
  name = "bitrate",
  description = "pick the bitrate of each chunk of a video, as the bandwidth comes and goes",
  metric = { name = "qoe", direction = "higher" },
  options = {
    { "video", nil, "Path", "A CSV file of each chunk's bytes, with a column for each bitrate in kbit/s." },
  },
  recorded = {
    option = "traces",
    help = "Traces of bandwidth, as rows of seconds and Mbit/s, in place of made-up ones.",
    columns = {
      { name = "time", aliases = { "seconds", "timestamp" }, type = "NonNegative" },
      { name = "bandwidth", aliases = { "mbps", "throughput" }, type = "NonNegative" },
    },
    by = "trace",
    check = check_trace,
    optional = true,
  },
}

---@class bitrate.Video
---@field bitrates number[] In Mbit/s, from the lowest.
---@field sizes number[][] In Mbit, for each chunk and bitrate.

--- Pensieve's ladder of bitrates, with chunks whose sizes vary as an encoder's do.
---@return bitrate.Video
local function made_up_video()
  local video, rng = { bitrates = { 0.3, 0.75, 1.2, 1.85, 2.85, 4.3 }, sizes = {} }, sojourn.random.new(1, "video")
  for chunk = 1, 48 do
    video.sizes[chunk] = (tensor.new(video.bitrates, "float64") * CHUNK * (0.85 + 0.3 * rng:uniform())):totable()
  end
  return video
end

---@param path string
---@return bitrate.Video
local function read_video(path)
  local rows, names, lines = sojourn.csv.read(path)
  if tostring(names[1]):lower() == "chunk" then table.remove(names, 1) end
  local function kilobits(name)
    return tonumber((tostring(name):gsub("[ ,\u{a0}]", ""):gsub("k[%a/]*$", "")))
      or error(("%s: the column %q must be named by its bitrate in kbit/s"):format(path, name), 0)
  end
  table.sort(names, function(first, second) return kilobits(first) < kilobits(second) end)
  if #rows < 2 or #names < 2 then
    error(path .. ": a video needs two chunks or more, and a header of two bitrates or more in kbit/s", 0)
  end
  local video = { bitrates = {}, sizes = {} }
  for level, name in ipairs(names) do
    local total = 0
    for chunk, row in ipairs(rows) do
      local bytes = tonumber(row[name] or "")
      if not (bytes and bytes > 0 and bytes < math.huge) then
        error(
          ("%s, line %d: expected bytes under %s, got %s"):format(path, lines[chunk], name, row[name] or "nothing"),
          0
        )
      end
      video.sizes[chunk] = video.sizes[chunk] or {}
      video.sizes[chunk][level], total = bytes * 8 / 1e6, total + bytes * 8 / 1e6
    end
    video.bitrates[level] = kilobits(name) / 1000
    local excess = total / (#rows * CHUNK * video.bitrates[level])
    if excess < 0.2 or excess > 5 then
      local format = "%s: the column %s holds %.3g kbit/s; it must be named by its kbit/s, and hold the bytes of %d s"
      error(format:format(path, name, 1000 * excess * video.bitrates[level], CHUNK), 0)
    end
  end
  return video
end

--- The video of each env. All the copies share it, so it is no part of their state.
---@type table<table, bitrate.Video>
local videos = setmetatable({}, { __mode = "k" })

function Bitrate:setup()
  local options = self.options
  videos[options] = videos[options] or options.video and read_video(options.video) or made_up_video()
end

function Bitrate:spaces()
  local seen, levels = { "buffer", "bitrate", "chunks_left", "delay", "forecast", "forecast_error" }, {}
  for age = 1, HISTORY do
    seen[#seen + 1] = "throughput_" .. age
  end
  for level, bitrate in ipairs(videos[self.options].bitrates) do
    seen[#seen + 1], levels[level] = "next_delay_" .. level, ("%g kbit/s"):format(1000 * bitrate)
  end
  return { observation = #seen, observation_names = seen, actions = #levels, action_names = levels }
end

--- Moves on to the next stretch of constant bandwidth. A made-up link wanders about its own level, second by second.
function Bitrate:next_stretch()
  local trace = self:input()
  if not trace then
    self.drift = 0.95 * self.drift + 0.15 * self.rng:normal()
    self.bandwidth, self.time_left = self.usual_bandwidth * math.exp(self.drift), 1
    return
  end
  local times = trace.time
  local began = times[self.row]
  if self.row == #times then -- it goes round with its clock at 0, unless that clock has started long before the trace
    self.row, began = 1, times[1] <= began - times[1] and 0 or times[1]
  end
  self.row = self.row + 1
  self.bandwidth, self.time_left = trace.bandwidth[self.row], times[self.row] - began
end

--- Takes in a chunk's throughput. The forecast for the next is the harmonic mean of the last few.
---@param throughput number
function Bitrate:remember(throughput)
  table.move(self.errors, 1, WINDOW - 1, 2)[1] = math.abs((self.forecast or throughput) / throughput - 1)
  table.move(self.throughputs, 1, HISTORY - 1, 2)[1] = throughput
  local count, sum = math.min(WINDOW, self.fetched), 0
  for age = 1, count do
    sum = sum + 1 / self.throughputs[age]
  end
  self.forecast, self.worst_error = count / sum, math.max(table.unpack(self.errors))
end

--- Fetches the next chunk.
---@param level integer
---@return number stall in seconds
function Bitrate:fetch(level)
  local size = videos[self.options].sizes[self.fetched + 1][level]
  local left, delay = size / PAYLOAD, ROUND_TRIP
  while left >= self.bandwidth * self.time_left do
    left, delay = left - self.bandwidth * self.time_left, delay + self.time_left
    self:next_stretch()
  end
  delay, self.time_left = delay + left / self.bandwidth, self.time_left - left / self.bandwidth

  local stall = math.max(delay - self.buffer, 0)
  self.buffer = math.max(self.buffer - delay, 0) + CHUNK
  local wait = math.max(0, math.ceil((self.buffer - FULL_BUFFER) / PAUSE) * PAUSE)
  self.buffer = self.buffer - wait
  while wait > self.time_left do
    wait = wait - self.time_left
    self:next_stretch()
  end
  self.time_left = self.time_left - wait

  self.fetched, self.level, self.delay = self.fetched + 1, level, delay
  self:remember(size / delay)
  return stall
end

--- A test starts at a trace's first row, and all else anywhere. The first chunk is not scored.
function Bitrate:reset()
  local trace = self:input()
  if trace then
    self.row = self.options.purpose == "test" and 1 or self.rng:integer(#trace.time - 1)
  else
    self.usual_bandwidth, self.drift = 0.6 * 7 ^ self.rng:uniform(), 0.5 * self.rng:normal()
  end
  self.buffer, self.fetched, self.forecast = 0, 0, nil
  -- The latest come first, and 0 stands where there is none yet.
  self.throughputs, self.errors = tensor.zeros(HISTORY):totable(), tensor.zeros(WINDOW):totable()
  self.total_bitrate, self.total_stall, self.total_change = 0, 0, 0
  self:next_stretch()
  self:fetch(2)
end

--- The next chunk's sizes are shown as the delays that they would have at the forecast, which mean the same on a fast
--- link as on a slow one.
function Bitrate:observe()
  local video, delays = videos[self.options], {}
  for level, size in ipairs(video.sizes[self.fetched + 1] or video.sizes[self.fetched]) do
    delays[level] = size / self.forecast
  end
  local bitrate, chunks_left = video.bitrates[self.level], #video.sizes - self.fetched
  local player = { self.buffer, bitrate, chunks_left, self.delay, self.forecast, self.worst_error }
  return { player, self.throughputs, delays }
end

function Bitrate:step(level)
  local video = videos[self.options]
  local bitrate = video.bitrates[level]
  local change = math.abs(bitrate - video.bitrates[self.level])
  local stall = self:fetch(level)
  self.total_bitrate, self.total_change = self.total_bitrate + bitrate, self.total_change + change
  self.total_stall = self.total_stall + stall
  return bitrate - STALL_COST * stall - change, self.fetched == #video.sizes
end

--- Each is a mean over the chunks.
function Bitrate:metrics()
  local chunks = self.fetched - 1
  local bitrate, stall, change = self.total_bitrate / chunks, self.total_stall / chunks, self.total_change / chunks
  return { qoe = bitrate - STALL_COST * stall - change, bitrate = bitrate, stall = stall, change = change }
end

---@param state table
---@return string
function Bitrate:render(state)
  local video, bar = videos[self.options], ("#"):rep(math.floor(state.buffer))
  local format = "chunk %d of %d came at %g kbit/s; the link has %.2f Mbit/s\nbuffer %.1f s %s"
  return format:format(
    state.fetched,
    #video.sizes,
    1000 * video.bitrates[state.level],
    state.bandwidth,
    state.buffer,
    bar
  )
end

--- Goes by the buffer alone (Huang and others, 2014): the lowest bitrate up to 7 s, and the highest from 15 s.
function Bitrate.baselines:buffer()
  local levels = #videos[self.options].bitrates
  return math.max(1, math.min(levels, 1 + math.floor((levels - 1) * (self.buffer - 5) / 10)))
end

--- The highest bitrate below the forecast.
function Bitrate.baselines:rate()
  local bitrates = videos[self.options].bitrates
  for level = #bitrates, 2, -1 do
    if bitrates[level] < self.forecast then return level end
  end
  return 1
end

--- The most plans that `robust_mpc` tries. A ladder of more than ten bitrates shortens them.
local MOST_PLANS = 100000

--- Tries every plan for the next chunks, at a forecast that is lowered by the worst of its recent errors (Yin, Jindal,
--- Sekar and Sinopoli, 2015). It reads the sizes of more chunks than the observation has.
Bitrate.baselines.robust_mpc = {
  informed = true,
  act = function(self)
    local video = videos[self.options]
    local throughput, bitrates = self.forecast / (1 + self.worst_error), tensor.new(video.bitrates)
    local levels = #bitrates
    local gains = bitrates:unsqueeze(2) - (bitrates:unsqueeze(2) - bitrates):abs() -- [new level, last level]

    -- An entry for each plan so far, with its latest level counting slowest.
    local scores, buffers = tensor.zeros(1), tensor.new { self.buffer }
    for ahead = 1, math.min(WINDOW, #video.sizes - self.fetched, math.log(MOST_PLANS + 1, levels) // 1) do
      local gain = ahead == 1 and gains:narrow(2, self.level, 1) or gains
      local spare = buffers - (tensor.new(video.sizes[self.fetched + ahead]) / throughput):unsqueeze(2)
      local earned = scores:reshape(gain:size(2), -1) + gain:unsqueeze(3)
      scores = earned:flatten() + spare:flatten():minimum(0) * STALL_COST
      buffers = spare:flatten():maximum(0) + CHUNK
    end
    return (scores:argmax():item() - 1) % levels + 1
  end,
}

return Bitrate
