-- Four workers fit one network to y = sin(x), each on samples of its own, updating the shared weights without a lock.
local sojourn = require "sojourn"
local nn, optim, parallel, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.tensor

local network = nn.MLP { inputs = 1, hidden = { 32 }, outputs = 1, rng = 1 }
local optimizer = parallel.lock_free(optim.Adam { parameters = network })
local updates = tensor.zeros(1, "int64")

-- The function takes along the local variables that it uses. Tensors are shared, and all else is copied.
local losses = parallel.run(4, function(worker)
  local rng = sojourn.random.new(1, "samples", worker.index)
  local own = network:clone() -- the shared weights may change between a forward and a backward pass
  local loss
  for _, lr in ipairs { 1e-2, 1e-3 } do
    optimizer.lr = lr
    for _ = 1, 200 do
      local x = rng:uniform(-3, 3, { 32, 1 })
      own:copy_from(network):zero_grad()
      loss = nn.mse_loss(own(x), x:sin())
      loss:backward()
      network:set_flat_gradients(own:get_flat_gradients()) -- gradients are each worker's own
      optimizer:step()
      parallel.increment(updates)
    end
    worker:barrier() -- all lower the rate together
  end
  return loss:item()
end)

print(("%d updates; the workers' last losses were %.4f, %.4f, %.4f and %.4f"):format(updates[1], table.unpack(losses)))
print(("sin(1) is %.3f, and the network gives %.3f"):format(math.sin(1), network({ { 1 } }):item()))
