local tables = require "sojourn.core.tables"

--- Tensors and whole experiments in files that other tools open too. Loading never runs code.
---
---     sojourn.store.save("weights.safetensors", { weight = sojourn.tensor.ones { 2, 3 } }, { note = "first try" })
---     local tensors, metadata = sojourn.store.load "weights.safetensors"
---@class sojourn.store
local store = tables.gather("sojourn.store", { "safetensors", "npy", "snapshot" })

--- A deep copy of tables, tensors and streams. What was shared within the value stays shared within the copy.
---@type fun(value: any, kept?: any[]): any
store.copy = require "sojourn.store.copy"

return store
