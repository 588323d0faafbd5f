---@meta
-- luacheck: no unused

--- Line editing on the terminal, by libedit.
---@class sojourn.host.editor
local editor = {}

--- Loads libedit and sets it up.
---@return boolean opened
---@return string? problem
function editor.open() end

--- Tab calls `complete` with the line up to the cursor. It returns what to insert, and any text to show.
---@param prompt string
---@param complete fun(before: string): string, string?
---@return string? line nil at the end of the input, or after a signal
function editor.read(prompt, complete) end

--- What has been typed or pasted beyond the last line that was read.
---@return string
function editor.waiting() end

--- Forgets that.
function editor.discard() end

--- Adds a line to the history in memory.
---@param line string
function editor.remember(line) end

return editor
