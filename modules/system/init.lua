---@meta

--- The process: its clocks, memory and threads.
---@class sojourn.system
local system = {}

--- Seconds on a clock that never goes back.
---@return number
function system.wall_seconds() end

--- The CPU seconds that all the threads have used, and the child processes that have ended.
---@return number
function system.cpu_seconds() end

--- The most memory that the process has held.
---@return integer
function system.peak_bytes() end

--- The number by which the operating system knows this process.
---@return integer
function system.process_id() end

--- The cores that this process may use.
---@return integer
function system.available_cores() end

--- Sets the size of the thread pool if asked, and returns it. No result depends on it.
---@param count? integer
---@return integer
function system.threads(count) end

--- The columns of the terminal behind a file descriptor, or nil if it is no terminal.
---@param descriptor 0|1|2
---@return integer?
function system.terminal_width(descriptor) end

--- The signal that has asked the process to stop, if any. It outlasts a `pcall` that swallowed the error.
---@return integer?
---@nodoc
function system.received_signal() end

--- Lets the code run on for some seconds after such a signal, so that it can stop at a better place.
---@param seconds integer
---@nodoc
function system.set_interrupt_grace(seconds) end

--- Says that the code is stopping by itself, so that its cleaning up is not interrupted.
---@nodoc
function system.settle_interrupt() end

--- Forgets the signal.
---@nodoc
function system.clear_interrupt() end

return system
