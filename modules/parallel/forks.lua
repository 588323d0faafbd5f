--- Independent pieces of work, done at once by copies of this process. A copy has all that the caller has, so nothing
--- need be sent to it. Whatever it changes is lost, and only its results come back.
local message = require "sojourn.parallel.message"
local process = require "sojourn.system.process"
local ranks = require "sojourn.parallel.ranks"
local remarks = require "sojourn.core.remarks"
local system = require "sojourn.system"
local worker = require "sojourn.parallel.worker"

local forks = {}

local SECONDS_BETWEEN_LOOKS = 0.001

--- The copies that it would use for so many pieces. With 1, the caller had better do them itself.
---@param count integer
---@return integer
function forks.width(count)
  if worker.is_serving or ranks.size() > 1 then return 1 end
  return math.min(count, system.threads())
end

--- What a copy does: it takes pieces until there are none, or one has failed.
---@param count integer
---@param work fun(index: integer): table
---@param taken system.Counter
---@param replies file*
local function serve(count, work, taken, replies)
  local threads, width = system.threads(), forks.width(count)
  local left_over = count % width
  local heard = remarks.listen()
  local index = taken:add(1)
  while index <= count do
    -- The last pieces may be fewer than the copies, and then have the cores that those leave idle.
    system.threads(threads // (index > count - left_over and left_over or width))
    local succeeded, result = pcall(work, index)
    local bytes, tensors = message.encode(succeeded and result or {}, "a result")
    if not succeeded or heard[1] or tensors[1] then
      taken:add(count)
      return
    end
    assert(replies:write(string.pack("js", index, bytes)))
    assert(replies:flush())
    index = taken:add(1)
  end
end

---@param replies file*
---@param results table<integer, table> gets them
local function read_replies(replies, results)
  replies:seek("set")
  local bytes, position = replies:read("a"), 1
  while position <= #bytes do
    local index, reply
    index, reply, position = string.unpack("js", bytes, position)
    results[index] = message.decode(reply, {})
  end
end

---@param count integer
---@param work fun(index: integer): table
---@param on_progress fun(done: integer)
---@param results table<integer, table> gets them
local function gather(count, work, on_progress, results)
  local taken <close> = process.counter()
  local copies, files, width = {}, {}, forks.width(count)
  local _ <close> = setmetatable({}, {
    __close = function()
      for index, file in ipairs(files) do
        local _ <close>, _ = copies[index], file:close()
      end
    end,
  })
  for index = 1, width do
    files[index] = assert(io.tmpfile())
    copies[index] = process.fork(function() serve(count, work, taken, files[index]) end)
  end
  for index, copy in ipairs(copies) do
    while not copy:status() do
      process.sleep(SECONDS_BETWEEN_LOOKS)
      on_progress(math.max(0, math.min(taken:add(0) - width, count - 1)))
    end
    read_replies(files[index], results)
  end
end

--- The results of the first pieces, in order, up to one that has raised an error or made a remark. The caller does the
--- rest itself, so that an error has its usual place.
---@param count integer
---@param work fun(index: integer): table of plain data
---@param on_progress fun(done: integer) called while it waits
---@return table[]
function forks.map(count, work, on_progress)
  local results, unbroken = {}, {}
  local succeeded, problem = pcall(gather, count, work, on_progress, results)
  if not succeeded and problem == "interrupted" then error(problem, 0) end
  for index, result in ipairs(results) do
    unbroken[index] = result
  end
  return unbroken
end

return forks
