--- A policy's long-run cost by simulation, or the finding that it has none.
local Runs = require("sojourn.envs.queueing.runs").Runs
local controls = require "sojourn.envs.queueing.controls"
local doubts = require "sojourn.scoring.doubts"
local fail = require "sojourn.core.fail"
local from_seed = require "sojourn.random.from_seed"
local stats = require "sojourn.stats"
local system = require "sojourn.system"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local resolve = require("sojourn.core.options").checker(...)

---@class sojourn.envs.queueing
local queueing = {}

local SEGMENTS, WARMUP_SEGMENTS, BATCHES, RUNS_FOR_A_THREAD = 18, 2, 50, 4

--- Runs that have not settled are made this much longer, while they take no more than so much work: steps times
--- classes, over all the runs.
local STRETCH, MAX_WORK_TO_SETTLE = 4, 2e9

--- Controls can take away all the noise, which leaves the rounding of costs and probabilities to float32.
local ROUNDING = 1e-6

local CYCLE_GROUPS, MAX_STEPS_OF_A_CYCLE = 256, 1e4

--- A user's cost is computed on this many states of each segment, where the simulator cannot sum it.
local SNAPSHOTS = 512

--- Jobs that grow in proportion to time are 2.7 times as many in the last quarter of a run as in the second. At a
--- load of exactly 1 they grow as its root, which gives 1.6. Growth counts only well above the typical number.
local DOUBTFUL, UNSTABLE = { growth = 1.15, level = 1.5 }, { growth = 1.35, level = 3 }
local HOPELESS_LEVEL = 300

---@nodoc
---@class queueing.Plan
---@field length integer Of a segment.
---@field segments integer
---@field skip integer
---@field matrix? Tensor Of the controls.
---@field starts_steady? boolean
---@field on_progress? fun(share: number)

--- Means over each segment of each run. Nil stands for a queue that outgrew all bounds.
---@alias queueing.Segments { costs: Tensor, jobs: Tensor, controls: Tensor? }

---@param runs queueing.Runs
---@param weights queueing.Shallow
---@param plan queueing.Plan
---@return queueing.Segments?
local function play_segments(runs, weights, plan)
  local network, count = runs.network, #runs.jobs
  local every = network.cost_function and math.max(1, plan.length // SNAPSHOTS) or 0
  local length = every > 0 and plan.length // every * every or plan.length
  local played = runs:play(weights, { length = length, segments = plan.segments, every = every, measures = true })
  if played.steps:eq(0):any():item() then return nil end
  local moments = played.moments / length
  local jobs = moments:select(3, 1):narrow(3, 2, #network.classes)
  local costs = jobs:matmul(network.holding_costs:to("float64"))
  if every > 0 then
    local states = played.states:narrow(1, 1, #played.states - 1):reshape(-1, #network.classes)
    costs = network:costs(states):to("float64"):reshape(plan.segments, -1, count):mean(2):transpose()
  end
  return { costs = costs, jobs = jobs:sum(3), controls = plan.matrix and moments:flatten(3):matmul(plan.matrix) }
end

---@param runs queueing.Runs
---@param policy rl.Policy|rl.Rule
---@param plan queueing.Plan
---@return queueing.Segments?
local function ask_segments(runs, policy, plan)
  local network, parts = runs.network, {}
  local function figures_of(states, probabilities)
    local figures = tensor.stack({ network:costs(states), states:sum(2) }, 2):to("float64")
    if not plan.matrix then return figures end
    local ones = tensor.ones({ #states, 1 }, "float64")
    local picks, jobs =
      tensor.cat({ ones, probabilities:to("float64") }, 2), tensor.cat({ ones, states:to("float64") }, 2)
    return tensor.cat({ figures, (picks:unsqueeze(3) * jobs:unsqueeze(2)):flatten(2):matmul(plan.matrix) }, 2)
  end
  local length = math.max(1, plan.length // plan.skip) * plan.skip
  for segment = 1, plan.segments do
    parts[segment] = runs:ask(policy, { length = length, skip = plan.skip, cycles = 0 }, figures_of).sums / length
    if plan.on_progress then plan.on_progress(segment / plan.segments) end
    if runs.jobs:sum(2):max():item() > HOPELESS_LEVEL * (1 + network.typical_jobs) then return nil end
  end
  local means = tensor.stack(parts, 2)
  return {
    costs = means:select(3, 1),
    jobs = means:select(3, 2),
    controls = plan.matrix and means:narrow(3, 3, plan.matrix:size(2)),
  }
end

--- The length of a run that is long beside the time in which the network forgets its start.
---@param network queueing.Network
---@return integer
function queueing.settled_steps(network)
  return math.ceil(math.min(math.max(150 * network.relaxation_steps, 1e5), 1.2e6))
end

---@param runs queueing.Runs
---@param policy rl.Policy|rl.Rule
---@param plan queueing.Plan
---@return queueing.Segments?
local function segments_of(runs, policy, plan)
  local weights = plan.skip == 1 and runs:weights_to_play(policy)
  if not weights then return ask_segments(runs, policy, plan) end
  local count, parts = #runs.jobs, {}
  local group = plan.on_progress and RUNS_FOR_A_THREAD * system.threads() or count
  for first = 1, count, group do
    local some = setmetatable(tables.merge(runs), getmetatable(runs))
    some:keep(math.min(group, count - first + 1), first)
    local part = play_segments(some, weights, plan)
    if not part then return nil end
    parts[#parts + 1] = part
    if plan.on_progress then plan.on_progress(first / count) end
  end
  local function joined(name) return parts[1][name] and tensor.cat(tables.pluck(parts, name)) end
  return { costs = joined("costs"), jobs = joined("jobs"), controls = joined("controls") }
end

---@param network queueing.Network
---@param segments? queueing.Segments
---@param limits { growth: number, level: number }
---@return boolean
local function is_growing(network, segments, limits)
  if not segments then return true end
  local count = segments.jobs:size(2)
  local early = segments.jobs:narrow(2, count // 4 + 1, count // 4):mean():item()
  local late = segments.jobs:narrow(2, count - count // 4 + 1, count // 4):mean():item()
  return late > limits.growth * early and late > limits.level * (1 + network.typical_jobs)
end

--- Draws the runs' jobs from the steady state under `proportional`, where each station's are geometric and fall into
--- its classes by their loads (Baskett, Chandy, Muntz and Palacios, 1975). An empty start is much further from any
--- policy's own.
---@param runs queueing.Runs
---@param rng Stream
local function start_steady(runs, rng)
  local network = runs.network
  for run = 1, network.activity_loads and #runs.jobs or 0 do
    local draws, first = rng:split(run, "start"), 1
    for station, size in ipairs(network.spaces.groups) do
      local loads = table.move(network.activity_loads, first, first + size - 1, 1, {})
      for _ = 1, math.min(draws:geometric(1 - network.loads[station]) - 1, 1e5) do
        local class = network.activities[first - 1 + draws:choice(loads)].class
        runs.jobs:set(run, class, runs.jobs:get(run, class) + 1)
      end
      first = first + size
    end
  end
end

--- The segments of some runs, or nil if the policy is unstable. Runs that are short, or that leave a doubt, do not
--- decide that: longer ones do.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param options { rng: Seed, skip: integer, runs: integer? }
---@param plan queueing.Plan
---@return queueing.Segments?
local function stable_segments(network, policy, options, plan)
  local rng, settled = from_seed(options.rng), queueing.settled_steps(network)
  local function probe(runs, steps)
    local longer = { length = steps // SEGMENTS, segments = SEGMENTS, skip = plan.skip }
    return segments_of(Runs(network, rng:split("stability"), runs), policy, longer)
  end
  if network:is_overloaded() then return nil end
  local runs = Runs(network, rng, options.runs or 1)
  if plan.starts_steady then start_steady(runs, rng) end
  local segments = segments_of(runs, policy, plan)
  if not segments then return nil end
  local doubtful = is_growing(network, segments, DOUBTFUL)
    or plan.length * plan.segments < settled // 2 and is_growing(network, probe(2, settled), DOUBTFUL)
  if doubtful and is_growing(network, probe(4, 4 * settled), UNSTABLE) then return nil end
  return segments
end

---@class queueing.estimate.options
---@field rng? Seed Policies that are given the same one meet the same events. Default: 1.
---@field runs? Count How many independent runs are made. Default: 32.
---@field steps? Count The length of each run, with its warm-up. By default it is `settled_steps`.
---@field warmup? NonNegative The steps that are left out of runs that start empty. By default they start in the
--- steady state of the rule `proportional`, and a ninth is left out.
---@field skip? Count The steps for which the stations hold their picks. Default: 1.
---@field controls? boolean Whether to use control variates, where they apply. Default: true.

--- Each run's cost in each segment after the warm-up; or nil if the jobs keep growing.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param options queueing.estimate.options
---@param on_progress? fun(share: number)
---@return Tensor?
local function controlled_costs(network, policy, options, on_progress)
  local length = math.ceil((options.steps or queueing.settled_steps(network)) / SEGMENTS)
  local dropped = options.warmup and math.ceil(options.warmup / length) or WARMUP_SEGMENTS
  if dropped >= SEGMENTS then fail("warmup must be at most %d, got %s", (SEGMENTS - 1) * length, options.warmup) end
  local segments = stable_segments(network, policy, options, {
    length = length,
    segments = SEGMENTS,
    skip = options.skip,
    matrix = options.controls and options.skip == 1 and controls.matrix(network) or nil,
    starts_steady = not options.warmup,
    on_progress = on_progress,
  })
  local function kept(means) return means and means:narrow(2, dropped + 1, SEGMENTS - dropped) end
  return segments and controls.apply(kept(segments.costs), kept(segments.controls))
end

--- Independent estimates of the long-run cost, one from each run; or nil if the jobs keep growing.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param given? queueing.estimate.options
---@return Tensor?
function queueing.estimate(network, policy, given)
  local costs = controlled_costs(network, policy, resolve("queueing.estimate", given))
  return costs and costs:mean(2)
end

--- The same as `estimate`, from runs that are lengthened until they have settled, unless their length is given.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param given? queueing.estimate.options
---@param on_progress? fun(share: number)
---@return run.Estimate
function queueing.settled_estimate(network, policy, given, on_progress)
  local options = resolve("queueing.estimate", given)
  local is_fixed = options.steps ~= nil
  options.steps = options.steps or queueing.settled_steps(network)
  while true do
    local costs = controlled_costs(network, policy, options, on_progress)
    if not costs then return {} end
    local kept, means = costs:size(2), costs:mean(2):totable()
    local early, late = costs:narrow(2, 1, math.max(1, kept // 4)), costs:narrow(2, kept // 4 + 1, kept - kept // 4)
    local drifting = doubts.is_drifting(early:mean(2):totable(), late:mean(2):totable())
    -- With no choice to make, the start is the steady state itself.
    local has_no_start = #network.activities == #network.stations and not options.warmup
    local doubt = not has_no_start and network:doubt_of_length(options.steps) or nil
    local is_settled = not (drifting or doubt or doubts.of_samples(means, true) == doubts.SKEWED)
    options.steps = STRETCH * options.steps
    if is_settled or is_fixed or options.steps * options.runs * #network.classes > MAX_WORK_TO_SETTLE then
      local found = { figures = { cost = means }, drifting = drifting, doubts = { cost = doubt } }
      return tables.merge(found, { averages = true, rounding = ROUNDING })
    end
  end
end

---@class queueing.batch_means.options
---@field rng? Seed The stream that it draws from. Default: 1.
---@field arrivals? Count The expected number in the run. Default: 5e6.
---@field skip? Count The steps for which the stations hold their picks. Default: 1.

--- The long-run cost from 50 batches of one run that starts empty; or nil if the jobs keep growing.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param given? queueing.batch_means.options
---@return stats.Interval?
function queueing.batch_means(network, policy, given)
  local options = resolve("queueing.batch_means", given)
  local length = math.ceil(options.arrivals / network.arrival_chance / BATCHES)
  local plan = { length = length, segments = BATCHES, skip = options.skip }
  local segments = stable_segments(network, policy, options, plan)
  return segments and stats.student(segments.costs)
end

---@class queueing.regenerative.options
---@field rng? Seed The stream that it draws from. Default: 1.
---@field cycles? Count How many cycles are simulated. Default: 1e6.
---@field skip? Count The steps for which the stations hold their picks. Default: 1.

--- The long-run cost from cycles between visits to the empty state; or nil if they average over 10,000 steps. The
--- interval is over sums of cycles, which are as independent as single ones.
---@param network queueing.Network
---@param policy rl.Policy|rl.Rule
---@param given? queueing.regenerative.options
---@return stats.Interval?
function queueing.regenerative(network, policy, given)
  local options = resolve("queueing.regenerative", given)
  local groups = math.min(options.cycles, CYCLE_GROUPS)
  local cycles = math.ceil(options.cycles / groups)
  local limit = math.min(math.max(cycles, 100) * MAX_STEPS_OF_A_CYCLE, 1e7 + 100 * cycles, 1 << 30)
  local outcome = Runs(network, from_seed(options.rng), groups):ask(
    policy,
    { length = limit, skip = options.skip, cycles = cycles },
    function(states) return network:costs(states):unsqueeze(2) end
  )
  return outcome.steps:lt(limit):all():item() and stats.regenerative(outcome.sums, outcome.steps) or nil
end

return queueing
