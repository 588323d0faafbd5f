local copy = require "sojourn.store.copy"
local tables = require "sojourn.core.tables"

--- Tensors and whole experiments in files that other tools open too. Loading never runs code.
---
---     sojourn.store.save("weights.safetensors", { weight = sojourn.tensor.ones { 2, 3 } }, { note = "first try" })
---     local tensors, metadata = sojourn.store.load "weights.safetensors"
---@class sojourn.store
local store = tables.gather("sojourn.store", { "safetensors", "npy", "snapshot" })

--- A deep copy of tables, tensors and streams. What was shared within the value stays shared within the copy.
---@generic T
---@param value T
---@param kept? any[] objects to leave uncopied, as functions and constants are
---@return T
function store.copy(value, kept) return copy(value, kept) end

return store
