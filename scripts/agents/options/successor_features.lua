--- Deep successor features (Kulkarni and others, 2016; Machado and others, 2018). Predicting the next image trains the
--- features, and a linear head learns their discounted sum.
local Replica = require "sojourn.agents.options.replica"
local gridworld = require "sojourn.envs.gridworld"
local sojourn = require "sojourn"
local nn, optim, parallel, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.tensor

local Predictor = nn.define "options.Predictor"

---@param given { pixels: integer, features: integer, rng: Stream }
function Predictor:init(given)
  local pixels, features, rng = given.pixels, given.features, given.rng
  self.encoder = nn.Linear { inputs = pixels, outputs = features, init = "xavier", rng = rng }
  self.effects = nn.Linear { inputs = 4, outputs = features, init = "xavier", bias = false, rng = rng }
  self.decoder = nn.Linear { inputs = features, outputs = pixels, init = "xavier", rng = rng }
end

---@param images Tensor
---@param actions Tensor
---@return Tensor next_images
function Predictor:predict(images, actions)
  local moved = self.encoder(images) + self.effects(tensor.one_hot(actions, 4)) ---@type Tensor
  return self.decoder(moved:relu()) --[[@as Tensor]]
end

local SuccessorFeatures = nn.define "options.SuccessorFeatures"
SuccessorFeatures.Predictor = Predictor

---@param given { settings: table, world: gridworld.World, rng: Stream }
function SuccessorFeatures:init(given)
  local settings, world, rng = given.settings, given.world, given.rng
  local images, features = world:images(world.goals[1]), settings.features
  self.settings = settings
  self.predictor = Predictor { pixels = images:size(2), features = features, rng = rng }
  self.head = nn.Linear { inputs = features, outputs = features, init = "xavier", rng = rng }
  self.optimizers = parallel.lock_free {
    predictor = optim.Adam { parameters = self.predictor },
    head = optim.Adam { parameters = self.head },
  }
  -- In tables of their own, so that they do not count as weights.
  self.seen = { images = images }
  self.replay = {
    transitions = tensor.zeros({ settings.workers, settings.replay_capacity, 3 }, "int64"),
    counts = tensor.zeros(settings.workers, "int64"),
  }
  if settings.sr_matrix == "dynamic" then
    local rows = parallel.lock_free(tensor.zeros { settings.sr_matrix_size, features })
    self.recent = { rows = rows, count = tensor.zeros(1, "int64") }
  end
end

--- Writes rows into a ring that has had `before` written to it.
---@param ring Tensor
---@param before integer
---@param rows Tensor
local function write_ring(ring, before, rows)
  local done = 0
  while done < #rows do
    local start = (before + done) % #ring
    local count = math.min(#rows - done, #ring - start)
    ring:narrow(1, start + 1, count):copy_(rows:narrow(1, done + 1, count))
    done = done + count
  end
end

--- One worker's means of learning from a rollout: a step on each loss. `scale` multiplies the rates.
---@param worker parallel.Worker
---@param rng Stream
---@return fun(states: integer[], actions: integer[], scale: number)
function SuccessorFeatures:learner(worker, rng)
  local settings, images = self.settings, self.seen.images
  local predictor = Replica.new(self.predictor, self.optimizers.predictor, worker)
  local head = Replica.new(self.head, self.optimizers.head, worker)
  local replay, counts = self.replay.transitions[worker.index], self.replay.counts

  local function train_features(states, actions, scale)
    local transitions =
      tensor.new({ { table.unpack(states, 1, #actions) }, actions, { table.unpack(states, 2) } }, "int64")
    write_ring(replay, counts[worker.index], transitions:transpose())
    counts[worker.index] = counts[worker.index] + #actions
    local drawn = rng:integer(1, math.min(counts[worker.index], #replay), { settings.batch_size })
    local batch = replay:index_select(1, drawn):transpose()
    local predicted = predictor.network:predict(images:index_select(1, batch[1]), batch[2])
    nn.huber_loss(predicted, images:index_select(1, batch[3])):backward()
    predictor:push(scale * settings.prediction_lr)
  end

  local function train_head(states, scale)
    local steps = #states - 1
    local features = tensor.no_grad(predictor.network.encoder, images:index_select(1, states))
    local outputs = head.network(features)
    local successors = outputs:narrow(1, 1, steps)
    local terms = tensor.cat { features:narrow(1, 1, steps), outputs:detach():narrow(1, #states, 1) }
    local targets = sojourn.rl.discounted_sums(terms, settings.gamma):narrow(1, 1, steps)
    if self.recent then
      write_ring(self.recent.rows, parallel.increment(self.recent.count, steps) - steps, successors:detach())
    end
    local loss = nn.mse_loss(successors, targets) / 2
    loss:backward()
    head:push(scale * settings.sr_lr)
  end

  return function(states, actions, scale)
    predictor:pull()
    head:pull()
    train_head(states, scale)
    train_features(states, actions, scale)
  end
end

--- Every state's features and successor features, as rows.
---@return Tensor features
---@return Tensor successors
function SuccessorFeatures:tabulate()
  local features = self.predictor.encoder:forward(self.seen.images):detach()
  local successors = self.head(features) --[[@as Tensor]]
  return features:to("float64"), successors:detach():to("float64")
end

--- The estimate, and what it should come to.
---@param exact Tensor the successor matrix
---@return Tensor estimate
---@return Tensor target
function SuccessorFeatures:compare(exact)
  local features, successors = self:tabulate()
  return successors, exact:matmul(features)
end

--- The singular vectors of the centred successor features: of all the states, or of those visited last. Centring has
--- removed the constant vector, which is put first again so that the numbering is a table's.
---@return options.Spectrum
function SuccessorFeatures:decompose()
  local features, successors = self:tabulate()
  local filled = self.recent and math.min(parallel.increment(self.recent.count, 0), #self.recent.rows) or 0
  local sample = filled > 0 and self.recent.rows:narrow(1, 1, filled):to("float64") or successors
  local mean = sample:mean(1)
  local squares, axes = gridworld.eigenvectors((sample - mean):transpose():matmul(sample - mean))
  local count = math.min(#successors - 1, #axes)
  axes = axes:narrow(1, 1, count)
  local vectors = axes:matmul((successors - mean):transpose())
  vectors = vectors / vectors:norm(2, true):clamp(1e-12)
  local signs = gridworld.signs(vectors)
  return {
    values = tensor.cat { tensor.zeros(1, "float64"), squares:narrow(1, 1, count):relu():sqrt() },
    vectors = tensor.cat { tensor.full({ 1, #successors }, #successors ^ -0.5, "float64"), vectors * signs },
    axes = tensor.cat { tensor.zeros({ 1, axes:size(2) }, "float64"), axes * signs },
    features = features,
  }
end

return SuccessorFeatures
