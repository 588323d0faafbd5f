--- The options and recipes of `queueing`.
local settings = {}

settings.options = {
  {
    "cost",
    "linear",
    '"linear"|"quadratic"|Path',
    "The cost of a step: linear, quadratic, or a Lua file that returns a function from states to costs.",
  },
  { "copies", 64, "Count", "How many runs of the chain go on side by side." },
  {
    "rollout_steps",
    1000,
    "Count",
    "How many samples each run gives in an iteration. With gamma=1 it is the most that it may give.",
  },
  { "sampling", "moves", { "moves", "steps" }, "Whether a sample is a move of a job, or any step of the chain." },
  { "skip", 1, "Count", "For how many steps the stations hold their picks." },
  {
    "start",
    "continuing",
    { "continuing", "empty", "previous_iteration", "lbfs", "fbfs", "cmu", "load" },
    "Where the runs start: where they stopped, or in a state of the "
      .. "last batch, of a rule's run or of start_file.",
  },
  { "start_file", nil, "Path", "A CSV file of states, for start=load." },
  { "start_column_map", nil, "table", "Which of that file's columns is which class, as in [a=waiting,b=2]." },
  {
    "start_header",
    nil,
    "boolean|string[]",
    "False if that file has no header, or the names that its columns would have.",
  },
  { "start_comment", nil, "string", "The lines of that file that start with this are passed over." },
  {
    "gamma",
    0.99999,
    "Fraction",
    "The discount of a step. With 1, training is on cycles between visits to the empty state.",
  },
  { "cycles", 5000, "Count", "How many cycles each run makes, with gamma=1." },
  { "tail_steps", 0, "Natural", "How many further steps each run makes, only to complete the targets." },
  { "estimator", "amp", { "amp", "gae", "plain" }, "How the targets of the critic are estimated." },
  { "gae_lambda", 0.995, "Fraction", "How far the targets trust the costs over the critic, from 0 to 1." },
  { "cut", false, "boolean", "Whether the targets' sums stop before the empty state." },
  {
    "cost_offset",
    "root",
    { "root", "mean", "discounted" },
    "How the mean cost, which is taken off each step, is found.",
  },
  {
    "advantage",
    "expected",
    { "expected", "centred", "sampled" },
    "Whether every activity gets an advantage, or one drawn pick does, "
      .. "with or without the policy's mean taken off.",
  },
  {
    "architecture",
    "shallow",
    { "shallow", "deep" },
    "The networks: one ReLU layer on x and ln(1 + x), or the paper's tanh layers.",
  },
  {
    "hidden",
    nil,
    "Count[]",
    "The width of each hidden layer of the policy. For a shallow one it is [64] by default.",
  },
  {
    "critic_hidden",
    nil,
    "Count[]",
    "The width of each hidden layer of the critic. For a shallow one it is [120] by default.",
  },
  { "hid1_mult", 10, "Count", "How many units the first deep layer has for each class." },
  {
    "initial_policy",
    "proportional",
    { "proportional", "cloned", "random" },
    "Whether training starts from the rule proportional itself, from a fit to it, or from any policy.",
  },
  { "critic_only_share", 0.1, "Fraction", "The share of the iterations in which only the critic learns." },
  { "critic_samples", 16384, 'Count|"all"', "How many samples are drawn for the critic in an iteration." },
  { "policy_samples", 2048, 'Count|"all"', "How many samples are drawn for the policy in an iteration." },
  { "epochs", 1, "Count", "How many passes are made over those samples." },
  { "batch_size", 256, "Count", "How many samples each update learns from." },
  { "lr", 1e-3, "NonNegative", "The learning rate of the policy." },
  {
    "final_lr",
    2e-5,
    "NonNegative",
    "The policy's learning rate falls in a straight line towards 0, and stops at this.",
  },
  { "critic_lr", 3e-3, "NonNegative", "The learning rate of the critic." },
  {
    "final_critic_lr",
    6e-5,
    "NonNegative",
    "The critic's learning rate falls in a straight line towards 0, and stops at this.",
  },
  { "clip", 0.2, "Positive", "An update gains nothing from moving a probability by more than this share." },
  { "final_clip", nil, "NonNegative", "If this is given, clip falls in a straight line towards 0, and stops here." },
  {
    "kl_target",
    nil,
    "Positive",
    "An update stops once the policy has moved four times this far, as a KL divergence.",
  },
  { "entropy_weight", 0.02, "NonNegative", "The weight of the entropy bonus, which keeps the policy exploring." },
  {
    "final_entropy_weight",
    0,
    "NonNegative",
    "The entropy's weight falls in a straight line towards 0, and stops at this.",
  },
  iterations = 1000,
}

settings.recipes = {
  light = { iterations = 300 },
  medium = { iterations = 500 },
  heavy = { iterations = 1000, validate_every = 100 },
  -- The costs of a large network are so noisy that the usual rates hold the policy back, however long it trains.
  large = {
    iterations = 2600,
    validate_every = 650,
    gae_lambda = 0.985,
    lr = 3e-4,
    final_lr = 6e-6,
    critic_lr = 1e-3,
    final_critic_lr = 2e-5,
    ["eval.greedy"] = "auto",
  },
  original = {
    iterations = 200,
    validate_every = 10,
    checkpoint_every = 10,
    copies = 50,
    sampling = "steps",
    start = "empty",
    gamma = 1,
    gae_lambda = 1,
    rollout_steps = 1000000,
    cut = true,
    cost_offset = "discounted",
    advantage = "sampled",
    architecture = "deep",
    initial_policy = "random",
    critic_only_share = 0,
    critic_samples = "all",
    policy_samples = "all",
    epochs = 3,
    batch_size = 2048,
    lr = 5e-4,
    final_lr = 2.5e-5,
    critic_lr = 2.5e-4,
    final_critic_lr = 2.5e-4,
    final_clip = 0.002,
    kl_target = 0.003,
    entropy_weight = 0,
  },
}

--- What the paper changes where the network is seldom empty.
local DISCOUNTED =
  { gamma = 0.998, gae_lambda = 0.99, rollout_steps = 50000, tail_steps = 1000, start = "previous_iteration" }

--- The recipe for a network's size and load.
---@param network queueing.Network
---@return string
function settings.recipe_for(network)
  local steps = network.relaxation_steps
  if #network.classes > 16 and steps > 100 then return "large" end
  return (#network.classes > 4 or steps > 1000) and "heavy" or steps > 100 and "medium" or "light"
end

--- Fills in the options that follow from others, and refuses those that do not go together.
---@param options table
---@param given table those that the user gave
---@param network queueing.Network
function settings.complete(options, given, network)
  local function suggest(values)
    for name, value in pairs(values) do
      if given[name] == nil then options[name] = value end
    end
  end
  local function insist(values, because)
    suggest(values)
    for _, name in ipairs { "sampling", "estimator", "advantage", "start", "tail_steps" } do
      if values[name] and options[name] ~= values[name] then
        error(("queueing: %s needs %s=%s, got %s"):format(because, name, values[name], options[name]), 0)
      end
    end
  end
  if options.recipe == "original" then
    local is_crisscross = (options.preset or ""):find("^crisscross")
    if not is_crisscross then suggest { initial_policy = "cloned" } end
    if (given.gamma or is_crisscross and options.preset ~= "crisscross_BH" and 1) ~= 1 then suggest(DISCOUNTED) end
  end
  if options.gamma == 1 then
    suggest { cut = true, start = "empty", rollout_steps = 1000000 }
    if options.recipe ~= "original" then suggest { cycles = math.ceil(2000 / (1 + network.typical_jobs)) } end
    insist({ sampling = "steps", tail_steps = 0 }, "gamma=1")
  end
  if options.skip > 1 then -- the exact expectations hold for one step only
    local estimator = options.estimator == "plain" and "plain" or "gae"
    insist({ sampling = "steps", advantage = "sampled", estimator = estimator }, "skip above 1")
  end
  if options.start_file then insist({ start = "load" }, "start_file") end
  for _, name in ipairs { "start_column_map", "start_header", "start_comment" } do
    if options[name] ~= nil and not options.start_file then error(("queueing: %s needs start_file"):format(name), 0) end
  end
  if options.start == "load" and not options.start_file then error("queueing: start=load needs start_file", 0) end
end

return settings
