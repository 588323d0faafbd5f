---@meta
-- luacheck: no unused

--- Child processes.
---@class sojourn.system.process
local process = {}

--- Closing or collecting one that still runs asks it to stop, and waits until it has.
---@class system.Process
local Process = {}

--- Starts a program with no shell and no input. It is asked to stop if this process dies.
---@param words string[] the program's path, and its arguments
---@param log string the file that its output is added to
---@return system.Process
function process.start(words, log) end

--- Calls a function in a copy of this process, which then ends: with the status 0, unless that raised an error.
---@param work function
---@return system.Process
function process.fork(work) end

--- A number that starts at 0, and that such copies share with this process.
---@class system.Counter
local Counter = {}

---@return system.Counter
function process.counter() end

---@param amount integer
---@return integer sum
function Counter:add(amount) end

--- Ctrl-C ends it early.
---@param seconds number
function process.sleep(seconds) end

--- How it ended, or nil while it runs.
---@return integer? status
---@return string? signal the name of the one that killed it
function Process:status() end

--- Asks it to stop, and does not wait.
function Process:stop() end

return process
