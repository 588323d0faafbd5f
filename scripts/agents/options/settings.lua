--- The defaults that depend on other options. Each agent was tuned apart, for each trunk and protocol.
local settings = {}

-- stylua: ignore
local TUNED = {
  table = {
    a3c = { rollout_steps = 10, lr = 0.4, policy_lr = 3, entropy_weight = 0.02 },
    oc = { lr = 0.8, policy_lr = 3, entropy_weight = 0.003, epsilon = 0.03, deliberation_cost = 0.02 },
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
    eoc = { entropy_weight = 0.001, option_count = 8, intrinsic_weight = 0.9 },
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
  step_cost = 0,
  option_count = 4,
  include_primitive_options = false,
  epsilon = 0.1,
  deliberation_cost = 0,
  intrinsic_weight = 0.75,
}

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
  local needs_network = options.head == "embedding" or options.observation == "image"
  fill(options, { trunk = needs_network and "mlp" or "table" })
  expect(options.trunk ~= "table" or not needs_network, "an embedding head and images need trunk=mlp or trunk=lstm")
  expect(options.head ~= "embedding" or options.agent == "eoc", "head=embedding takes directions, which only eoc has")
  expect(options.hidden[1], "hidden must have at least one width")
  fill(
    options,
    TUNED[options.trunk == "table" and options.preset == "doorway" and "doorway" or options.trunk][options.agent]
  )
  fill(options, OTHERWISE)
  fill(options, { lr_schedule = options.final_lr and "linear" or "constant" })
  if options.agent == "eoc" then
    fill(options, { representation = options.sr_matrix == "dynamic" and "dsf" or "sr" })
    fill(options, SUCCESSORS[options.representation .. (options.directions == "warmup" and "_warmup" or "")])
  end
end

---@param options table
local function complete_walk(options)
  options.representation = options.agent
  fill(options, { sr_lr = options.lr, sr_rollout_steps = options.rollout_steps, lr_schedule = "linear" })
  fill(options, SUCCESSORS[options.agent])
  expect(options.lr_schedule ~= "root", "lr_schedule=root is for a3c, oc and eoc")
  expect(options.directions ~= "online", "directions=online is for eoc")
end

--- Fills in every option that was left open, and refuses those that do not go together.
---@param options table
function settings.complete(options)
  expect(options.gamma < 1, "gamma must be below 1")
  if settings.is_control(options) then
    complete_control(options)
  else
    complete_walk(options)
  end
  fill(options, { final_lr = options.lr_schedule == "root" and 7e-5 or 0 })
  expect(options.sr_matrix == "static" or options.representation == "dsf", "sr_matrix=dynamic is for deep features")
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
  settings.complete(flat)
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
