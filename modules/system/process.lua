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

--- Starts a program, which is looked for in PATH, with a socket to this process as its descriptor 3. What it prints
--- goes to stderr. Its status is 127 if it could not be run.
---@param words string[]
---@return system.Process
function process.connect(words) end

---@param bytes string
---@return boolean # false if it has gone
function Process:send(bytes) end

--- Waits for exactly so many bytes.
---@param count integer
---@return string? # nil if it has gone
function Process:receive(count) end

--- Closes the socket, and waits for the process to end. After two seconds it is killed.
---@return integer status
---@return string? signal
function Process:hang_up() end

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
