local tables = require "sojourn.core.tables"

--- Layers, losses and distributions, with PyTorch's names and layouts for parameters.
---
---     local network = sojourn.nn.MLP { inputs = 4, hidden = { 64, 64 }, outputs = 2, rng = 1 }
---     local choice = sojourn.nn.Categorical(network { { 0, 0.1, 0, -0.1 } })
---     print(choice:probabilities())
---@class sojourn.nn
local nn = tables.gather("sojourn.nn", {
  "module",
  "layers",
  "convolution",
  "attention",
  "sets",
  "recurrent",
  "window",
  "containers",
  "heads",
  "losses",
  "distributions",
  "program",
})

return nn
