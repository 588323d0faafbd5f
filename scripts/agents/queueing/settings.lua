--- The options and recipes of `queueing`.
local settings = {}

settings.options = {
  { "cost", "linear", '"linear"|"quadratic"|Path', "or a Lua file that returns a function from states to costs" },
  { "copies", 64, "Count", "runs of the chain" },
  { "rollout_steps", 1000, "Count", "samples from each run in an iteration; with gamma=1, the most" },
  { "sampling", "moves", { "moves", "steps" }, "whether a sample is a move of a job, or any step of the chain" },
  { "skip", 1, "Count", "steps for which the stations hold their picks" },
  {
    "start",
    "continuing",
    { "continuing", "empty", "previous_iteration", "lbfs", "fbfs", "cmu", "load" },
    "where runs start: where they stopped, or in a state of the last batch, of a rule's run or of start_file",
  },
  { "start_file", nil, "Path", "a CSV file of states, for start=load" },
  { "start_column_map", nil, "table", "which of that file's columns is which class, as in [a=waiting,b=2]" },
  { "start_header", nil, "boolean|string[]", "false if it has no header, or the names that its columns would have" },
  { "start_comment", nil, "string", "its lines that start with this are passed over" },
  { "gamma", 0.99999, "Fraction", "the discount of a step; 1 trains on cycles between empty states" },
  { "cycles", 5000, "Count", "with gamma=1, the cycles of each run" },
  { "tail_steps", 0, "Natural", "further steps of each run, which only complete the targets" },
  { "estimator", "amp", { "amp", "gae", "plain" }, "of the value targets" },
  { "gae_lambda", 0.995, "Fraction", "how far the targets trust the costs over the critic" },
  { "cut", false, "boolean", "whether the targets' sums stop before the empty state" },
  { "cost_offset", "root", { "root", "mean", "discounted" }, "how the cost that is taken off each step is found" },
  {
    "advantage",
    "expected",
    { "expected", "centred", "sampled" },
    "of every activity; or of one drawn pick, less the policy's mean or as it is",
  },
  { "architecture", "shallow", { "shallow", "deep" }, "one ReLU layer on x and ln(1 + x), or the paper's tanh layers" },
  { "hidden", nil, "Count[]", "the policy's hidden layers; [64] if shallow" },
  { "critic_hidden", nil, "Count[]", "the critic's; [120] if shallow" },
  { "hid1_mult", 10, "Count", "units for each class in the first deep layer" },
  { "initial_policy", "proportional", { "proportional", "cloned", "random" }, "that rule itself, a fit to it, or any" },
  { "critic_only_share", 0.1, "Fraction", "the share of the iterations before the policy starts to learn" },
  { "critic_samples", 16384, 'Count|"all"', "drawn for the critic in an iteration" },
  { "policy_samples", 2048, 'Count|"all"', "drawn for the policy" },
  { "epochs", 1, "Count", "passes over those samples" },
  { "batch_size", 256, "Count", "samples in each update" },
  { "lr", 1e-3, "NonNegative", "Adam's rate for the policy" },
  { "final_lr", 2e-5, "NonNegative", "where its linear fall towards 0 stops" },
  { "critic_lr", 3e-3, "NonNegative", "Adam's rate for the critic" },
  { "final_critic_lr", 6e-5, "NonNegative", "where the linear fall of critic_lr stops" },
  { "clip", 0.2, "Positive", "how far from 1 a ratio of probabilities may go and still gain" },
  { "final_clip", nil, "NonNegative", "where the linear fall of clip stops; by default it does not fall" },
  { "kl_target", nil, "Positive", "an update stops once the policy has moved 4 times this far" },
  { "entropy_weight", 0.02, "NonNegative", "of the entropy bonus" },
  { "final_entropy_weight", 0, "NonNegative", "where its linear fall towards 0 stops" },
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
