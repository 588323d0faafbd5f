--- The options and recipes, and the defaults that depend on others.
local settings = {}

settings.options = {
  recipe = "eoc",
  { "agent", "eoc", { "sr", "dsf", "a3c", "oc", "eoc" }, "The learner. Each recipe sets it." },
  { "workers", 1, "Count", "How many threads share the agent. Only a single one gives the same result each time." },
  {
    "iterations",
    nil,
    "Natural",
    "How many iterations there are. By default they are as many as the goals, or total_steps, take.",
  },
  { "summary_interval", 100, "Count", "How many episodes each worker plays in an iteration." },
  {
    "total_steps",
    nil,
    "Count",
    "The steps of all the workers together. For sr and dsf it is the length of "
      .. "the walk, by default 1e6, and for the others a limit.",
  },
  { "gamma", 0.985, "Fraction", "The discount of future rewards." },
  {
    "trunk",
    nil,
    { "table", "mlp", "lstm", "conv" },
    "What the values and the policy rest on. By default it is a table, "
      .. "unless the head or the observation needs mlp.",
  },
  {
    "conv_channels",
    { 8, 8 },
    "Count[]",
    "The channels of each layer of trunk=conv. All after the first halve the picture's sides.",
  },
  { "hidden", { 64 }, "Count[]", "The width of each hidden layer. An LSTM is as wide as the last." },
  {
    "head",
    "separate",
    { "separate", "embedding" },
    "Whether each option has a policy of its own, or one policy is shown the direction.",
  },
  {
    "rollout_steps",
    nil,
    "Count",
    "The most steps between two updates. Each agent has a default that is tuned for it.",
  },
  {
    "lr",
    nil,
    "Positive",
    "The learning rate of the optimizer, or of a table's values. Each agent has a default that is tuned for it.",
  },
  { "policy_lr", nil, "NonNegative", "The learning rate of a table's action logits." },
  { "termination_lr", nil, "NonNegative", "The learning rate of a table's termination logits." },
  { "policy_weight", nil, "NonNegative", "Multiplies the gradient of a network's action logits." },
  { "termination_weight", nil, "NonNegative", "Multiplies the gradient of a network's termination logits." },
  { "optimizer", nil, { "sgd", "momentum", "rmsprop", "adam" }, "The optimizer of a network." },
  { "entropy_weight", nil, "NonNegative", "The weight of the entropy bonus, which keeps the policy exploring." },
  { "step_cost", nil, "NonNegative", "What the learner charges itself for each step that does not reach the goal." },
  { "option_count", nil, "Count", "How many options are learned." },
  { "include_primitive_options", nil, "boolean", "Whether each move is also an option, of one step." },
  { "epsilon", nil, "Fraction", "The chance of a random option." },
  { "deliberation_cost", nil, "NonNegative", "What it costs to end an option." },
  { "intrinsic_weight", nil, "Fraction", "The share of an option's reward that comes from its direction." },
  { "min_rollout_steps", 5, "Count", "Once a rollout has so many steps, it ends when its option does." },
  {
    "lr_schedule",
    nil,
    { "constant", "linear", "root" },
    "How the learning rate changes. By default it is linear for sr and dsf, or if final_lr is given.",
  },
  {
    "final_lr",
    nil,
    "NonNegative",
    "The learning rate at the end of the schedule. By default it is 0, or 7e-5 for root.",
  },
  { "max_grad_norm", 40, "Limit", "Gradients are clipped to this length. With inf they never are." },
  { "clip_each_tensor", false, "boolean", "Whether the gradients are clipped one tensor at a time, and not together." },
  {
    "directions",
    "warmup",
    { "exact", "warmup", "online" },
    "Whether the directions are given, learned from a walk beforehand, or learned while acting.",
  },
  {
    "representation",
    nil,
    { "sr", "dsf" },
    "What eoc learns its directions from: a table, which is the default, or deep features.",
  },
  { "warmup_steps", nil, "Count", "The length of the walk beforehand. By default it is 1e5 for sr, and 1e6 for dsf." },
  {
    "directions_every",
    50,
    "Count",
    "How many episodes pass before directions that are learned while acting are renewed.",
  },
  { "first_eigenoption", 1, "Natural", "How many eigenvectors are skipped. The first is constant, and so of no use." },
  {
    "intrinsic",
    "difference",
    { "difference", "cosine" },
    "What an option is paid for: the rise of a potential, or a cosine of features.",
  },
  { "sr_lr", nil, "Positive", "The learning rate of the successor representation. For sr and dsf, lr sets it too." },
  {
    "sr_rollout_steps",
    nil,
    "Count",
    "The steps between two updates of that representation. For sr and dsf, rollout_steps sets it too.",
  },
  {
    "sr_matrix",
    "static",
    { "static", "dynamic" },
    "Whether dsf is decomposed over all the states, or over those that were visited last.",
  },
  { "sr_matrix_size", 5000, "Count", "How many of those last visits it keeps." },
  { "features", 128, "Count", "How many features dsf has." },
  { "prediction_lr", 1e-3, "NonNegative", "The rate at which dsf learns to predict the next image." },
  { "batch_size", 16, "Count", "How many transitions each update of that prediction learns from." },
  { "replay_capacity", 100000, "Count", "How many of its latest transitions a worker keeps to draw those from." },
  { "max_memory", 2, "Limit", "A run is refused if its matrices over the states would take more gigabytes than this." },
  {
    "eval.a3c",
    nil,
    "boolean",
    "Whether the flat agent is trained too, to compare with. It is, unless baselines leaves a3c out.",
  },
  {
    "eval.seeds",
    nil,
    "Count",
    "How many agents are trained for the verdict, from seed on. It is 12 "
      .. "for a table, unless a seed or a length is given.",
  },
  ["eval.episodes"] = 100,
  validate_every = 0,
}

local recipes = {}
settings.recipes = recipes

---@param name string
---@param parent? string
---@param changes table
local function recipe(name, parent, changes)
  recipes[name] = changes
  for key, value in pairs(recipes[parent] or {}) do
    if changes[key] == nil then changes[key] = value end
  end
end

recipe("sr", nil, { agent = "sr" })
recipe("dsf", "sr", { agent = "dsf" })
recipe("a3c", nil, { agent = "a3c" })
recipe("oc", "a3c", { agent = "oc" })
recipe("eoc", "oc", { agent = "eoc" })
-- The names of the configs in Veronica Chelu's temporal_abstraction.
recipe("linear_sf", "sr", {})
recipe("dynamic_SR", "dsf", {})
recipe("ac", "a3c", { workers = 8 })
recipe("eigenoc", "eoc", { representation = "dsf" })
recipe("eigenoc_dyn", "eigenoc", { sr_matrix = "dynamic" })
recipe("embedding", "eoc", { head = "embedding" })
recipe("lstm", "embedding", { trunk = "lstm", total_steps = 500000 }) -- it may stay lost after a switch

--- Each agent was tuned apart, for each trunk and protocol. An MLP on images takes those of the embedding head.
-- stylua: ignore
local TUNED = {
  table = {
    a3c = { rollout_steps = 10, lr = 0.4, policy_lr = 3, entropy_weight = 0.02 },
    oc = {
      lr = 0.8, policy_lr = 3, entropy_weight = 0.003, epsilon = 0.03, deliberation_cost = 0.02,
      step_cost = 0.002,
    },
    eoc = { lr = 0.8, policy_lr = 100, termination_lr = 0.1, entropy_weight = 0.0003, epsilon = 0.01 },
  },
  doorway = {
    a3c = { rollout_steps = 1, lr = 0.4, policy_lr = 2, entropy_weight = 0.001, step_cost = 0.005 },
    oc = { rollout_steps = 2, lr = 0.4, policy_lr = 2, entropy_weight = 0.003, epsilon = 0.01, option_count = 8 },
    eoc = {
      rollout_steps = 2, lr = 0.4, policy_lr = 10, termination_lr = 0.1, entropy_weight = 0.001, epsilon = 0.003,
      include_primitive_options = true,
    },
  },
  mlp = {
    a3c = { optimizer = "rmsprop", lr = 0.03, entropy_weight = 0.03, step_cost = 0.01 },
    oc = { entropy_weight = 0.01 },
    eoc = {
      optimizer = "rmsprop", lr = 0.015, policy_weight = 30, termination_weight = 0.03, rollout_steps = 5,
      entropy_weight = 0.001, epsilon = 0.01, step_cost = 0.002,
    },
  },
  embedding = {
    eoc = { entropy_weight = 0.001, option_count = 8, intrinsic_weight = 0.9 },
  },
  conv = {
    a3c = { entropy_weight = 0.03, step_cost = 0.01 },
    oc = { entropy_weight = 0.01 },
    eoc = { entropy_weight = 0.003 },
  },
  lstm = {
    a3c = { entropy_weight = 0.03 },
    oc = { entropy_weight = 0.01 },
    eoc = { entropy_weight = 0.003 },
  },
}

local OTHERWISE = {
  rollout_steps = 30,
  optimizer = "adam",
  lr = 1e-3,
  policy_lr = 3,
  termination_lr = 1,
  policy_weight = 1,
  termination_weight = 1,
  step_cost = 0,
  option_count = 4,
  include_primitive_options = false,
  epsilon = 0.1,
  deliberation_cost = 0,
  intrinsic_weight = 0.75,
}

--- Recovery varies by a third from seed to seed, so it takes about this many to tell two agents apart.
local SEEDS_FOR_A_VERDICT = 12

--- A walk with no reward is logged as if this many steps were an episode.
local WALK_EPISODE = 1000

--- For the successor representation, by how it is learned.
local SUCCESSORS = {
  sr = { sr_lr = 0.1, sr_rollout_steps = 1 },
  sr_warmup = { sr_lr = 0.2, sr_rollout_steps = 5, warmup_steps = 100000 },
  dsf = { sr_lr = 1e-2, sr_rollout_steps = 30 },
  dsf_warmup = { sr_lr = 1e-2, sr_rollout_steps = 30, warmup_steps = 1000000 },
}

---@param options table
---@param defaults table
local function fill(options, defaults)
  for name, value in pairs(defaults) do
    if options[name] == nil then options[name] = value end
  end
end

---@param holds any
---@param problem string
local function expect(holds, problem)
  if not holds then error("options: " .. problem, 0) end
end

--- Whether the agent seeks the goal, as `sr` and `dsf` do not.
---@param options table
---@return boolean
function settings.is_control(options) return TUNED.table[options.agent] ~= nil end

---@param options table
local function complete_control(options)
  expect(options.trunk ~= "conv" or options.observation == "image", "trunk=conv needs observation=image")
  local needs_network = options.head == "embedding" or options.observation == "image"
  fill(options, { trunk = needs_network and "mlp" or "table" })
  expect(options.trunk ~= "table" or not needs_network, "an embedding head and images need a network as their trunk")
  expect(options.head ~= "embedding" or options.agent == "eoc", "head=embedding takes directions, which only eoc has")
  expect(options.hidden[1], "hidden must have at least one width")
  local kind = options.trunk
  if kind == "table" and options.preset == "doorway" then kind = "doorway" end
  if kind == "mlp" and options.agent == "eoc" and needs_network then kind = "embedding" end
  fill(options, TUNED[kind][options.agent])
  fill(options, OTHERWISE)
  fill(options, { lr_schedule = options.final_lr and "linear" or "constant" })
  if options.agent == "eoc" then
    fill(options, { representation = options.sr_matrix == "dynamic" and "dsf" or "sr" })
    fill(options, SUCCESSORS[options.representation .. (options.directions == "warmup" and "_warmup" or "")])
  end
end

---@param options table
local function complete_walk(options)
  local steps = options.workers * options.summary_interval * WALK_EPISODE
  fill(options, { total_steps = options.iterations and math.max(1, options.iterations * steps) or 1000000 })
  fill(options, { iterations = math.ceil(options.total_steps / steps) })
  options.representation = options.agent
  fill(options, { sr_lr = options.lr, sr_rollout_steps = options.rollout_steps, lr_schedule = "linear" })
  fill(options, SUCCESSORS[options.agent])
  expect(options.lr_schedule ~= "root", "lr_schedule=root is for a3c, oc and eoc")
  expect(options.directions ~= "online", "directions=online is for eoc")
end

--- `baselines` takes the names that the results have. The flat agent is no rule of the env, and `random_walk` is its
--- rule `random`.
---@param options table
local function complete_baselines(options)
  local rules = options.baselines and {}
  for _, name in ipairs(options.baselines or {}) do
    if name == "a3c" then
      fill(options, { ["eval.a3c"] = true })
    else
      table.insert(rules, name == "random_walk" and "random" or name)
    end
  end
  options.baselines = rules
  fill(options, { ["eval.a3c"] = rules == nil })
end

--- Fills in every option that was left open, and refuses those that do not go together.
---@param options table
---@param is_single? boolean whether the user has asked for one particular run
function settings.complete(options, is_single)
  expect(options.gamma < 1, "gamma must be below 1")
  complete_baselines(options)
  if settings.is_control(options) then
    complete_control(options)
  else
    complete_walk(options)
  end
  local is_quick = settings.is_control(options) and options.trunk == "table" and options.workers == 1
  fill(options, { ["eval.seeds"] = is_quick and not is_single and SEEDS_FOR_A_VERDICT or 1 })
  expect(options["eval.seeds"] == 1 or settings.is_control(options), "eval.seeds is for a3c, oc and eoc")
  fill(options, { final_lr = options.lr_schedule == "root" and 7e-5 or 0 })
  expect(options.sr_matrix == "static" or options.representation == "dsf", "sr_matrix=dynamic is for deep features")
end

--- The gigabytes that so many square matrices over a map's states take, in double precision.
---@param map gridworld.Map
---@param count number
---@return number
function settings.gigabytes(map, count) return count * map.states ^ 2 * 8 / 1e9 end

--- The matrices that are held at once while a successor matrix is solved or decomposed, by measurement.
settings.DECOMPOSING = 12

--- Refuses at once what a large map leaves no room for. One-hot observations take none.
---@param options table
---@param world gridworld.World
function settings.check_memory(options, world)
  local map, needed = world.map, 0
  local images = settings.gigabytes(map, map.rows * map.columns / map.states / 2)
  if options.representation then needed = settings.gigabytes(map, settings.DECOMPOSING) end
  if options.representation == "dsf" then needed = needed + images end
  if options.observation == "image" then needed = needed + images * (#world.goals * (options.workers + 1) + 3) end
  local problem = "%s on %d states would need about %.2g GB, above max_memory=%g; raise that, "
    .. "or take a smaller map, or recipe=a3c or recipe=oc on one-hot observations"
  expect(needed <= options.max_memory, problem:format(options.agent, map.states, needed, options.max_memory))
end

--- The flat agent on the same problem, trunk and workers, with the settings that were tuned for it.
---@param options table
---@return table
function settings.flat(options)
  local flat = { agent = "a3c", head = "separate", sr_matrix = "static" }
  fill(flat, options)
  for name in pairs(OTHERWISE) do
    flat[name] = nil
  end
  flat.entropy_weight, flat.lr_schedule, flat.final_lr = nil, nil, nil
  complete_control(flat)
  fill(flat, { final_lr = 0 })
  return flat
end

---@param first table
---@param second table
---@return boolean
function settings.same(first, second)
  for name, value in pairs(first) do
    if second[name] ~= value then return false end
  end
  return true
end

return settings
