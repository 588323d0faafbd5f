-- How honest `sojourn baselines queueing` is at its default options, on seeded random networks whose costs are known.
-- About 13 CPU-minutes.
-- `CASES=1..20` in the environment picks some, and each case's outcome goes to stderr.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local CASES, SPREAD = 200, 50

--- An exact figure counts as right within the share that the manual allows the cap.
local EXACT_TOLERANCE = 1e-3

local function load_of(class) return class.arrival_rate / class.service_rate end

--- The mean work that is left to the job in service, of some classes.
local function residual_of(classes)
  local residual = 0
  for _, class in ipairs(classes) do
    residual = residual + load_of(class) / class.service_rate
  end
  return residual
end

--- The cost of serving the class of the highest score first: Cobham (1954), and its form for preemption.
local function priority_cost(classes, score, preempts)
  local ranked, cost, above = tables.join(classes), 0, 0
  table.sort(ranked, function(a, b) return score(a) > score(b) end)
  for rank, class in ipairs(ranked) do
    local residual = residual_of(preempts and table.move(ranked, 1, rank, 1, {}) or ranked)
    local wait = residual / ((1 - above) * (1 - above - load_of(class)))
    local service = 1 / class.service_rate / (preempts and 1 - above or 1)
    cost, above = cost + class.holding_cost * class.arrival_rate * (wait + service), above + load_of(class)
  end
  return cost
end

--- One station with 2 to 10 classes. `proportional` is processor sharing, and `fcfs` follows Pollaczek and Khinchine.
local function station(rng)
  local classes, shares, total, load = {}, {}, 0, rng:uniform(0.3, 0.98)
  for index = 1, 1 + rng:integer(9) do
    shares[index] = rng:uniform(0.1, 1)
    total = total + shares[index]
    classes[index] =
      { class = index, station = 1, service_rate = SPREAD ^ rng:uniform(), holding_cost = SPREAD ^ rng:uniform() }
  end
  for index, class in ipairs(classes) do
    class.arrival_rate = load * shares[index] / total * class.service_rate
  end
  local truth = {
    fbfs = priority_cost(classes, function(class) return -class.class end, true),
    lbfs = priority_cost(classes, function(class) return class.class end, true),
    lbfs_nonpreemptive = priority_cost(classes, function(class) return class.class end, false),
    cmu = priority_cost(classes, function(class) return class.holding_cost * class.service_rate end, true),
    proportional = 0,
    fcfs = 0,
  }
  for _, class in ipairs(classes) do
    local time = residual_of(classes) / (1 - load) + 1 / class.service_rate
    truth.fcfs = truth.fcfs + class.holding_cost * class.arrival_rate * time
    truth.proportional = truth.proportional + class.holding_cost * load_of(class) / (1 - load)
  end
  truth.optimal = truth.cmu
  return { kind = "stations", classes = classes, load = load, truth = truth }
end

--- A line of 2 to 50 M/M/1 queues (Jackson, 1957). No station has a choice, so all rules cost the same.
local function line(rng)
  local classes, count, load, cost = {}, math.floor(2 * 25.5 ^ rng:uniform()), rng:uniform(0.5, 0.98), 0
  local is_even, busiest = rng:bernoulli(0.5), rng:integer(count)
  for index = 1, count do
    local own = (is_even or index == busiest) and load or rng:uniform(0.3, load)
    classes[index] = { class = index, station = index, arrival_rate = index == 1 and 1 or 0, service_rate = 1 / own }
    classes[index]["to_" .. index + 1] = index < count and 1 or nil
    cost = cost + own / (1 - own)
  end
  return {
    kind = "lines",
    classes = classes,
    load = load,
    truth = setmetatable({}, { __index = function() return cost end }),
  }
end

--- Whether the verdict names a rule that is not optimal, with no warning and no word of an optimal one beside it.
local function names_wrong_winner(verdict, truth)
  local named = { (assert(verdict:match("The best baseline is ([%w_]+)"), verdict)) }
  for name in (verdict:match("cannot tell [%w_]+ from ([^\n]*)") or ""):gmatch("[%w_]+") do
    named[#named + 1] = name
  end
  local optimal = tables.filter(
    named,
    function(name) return (truth[name] or math.huge) <= truth.optimal * (1 + 1e-9) end
  )
  return not optimal[1] and not verdict:find("Warning")
end

--- The counts of one case, and in words what was amiss.
local function judge(case, run)
  local counts, remarks, verdict, truth = { cases = 1 }, {}, run:verdict(), case.truth
  local function count(name, remark)
    counts[name], remarks[#remarks + 1] = (counts[name] or 0) + 1, remark
  end
  local is_warned = verdict:find("Warning") ~= nil
  local bound = tables.filter(run:results(), function(row) return row.role == "bound" and row.status == "exact" end)[1]
  for _, row in ipairs(run:results()) do
    local known = truth[row.policy]
    local function shown(what) return ("%s %s %s against %s"):format(row.policy, what, row.value, known) end
    if row.status == "unsettled" or row.status == "unstable" then
      is_warned = true
      count(row.status, row.policy .. " " .. row.status)
    elseif known and row.status == "exact" then
      count("exact")
      if math.abs(row.value / known - 1) > EXACT_TOLERANCE then count("inexact", shown("is exactly")) end
    elseif known then
      count("intervals")
      if known < row.low or known > row.high then
        count("missed", shown(("± %.2g is"):format(row.high - row.value)))
      end
    end
    local least = row.status == "exact" and row.value or known
    if bound and least and least < bound.value * (1 - 1e-5) then count("beaten", shown("beats the bound with")) end
  end
  if names_wrong_winner(verdict, truth) then count("wrong", verdict) end
  if is_warned then count("warned") end
  return counts, table.concat(remarks, "; ")
end

local GROUPS = {
  "stations, load up to 0.9",
  "stations, heavier",
  "lines up to 10, load up to 0.9",
  "lines, longer or heavier",
  "all",
}

local function group_of(case)
  local is_mild = #case.classes <= 10 and case.load <= 0.9
  return GROUPS[(case.kind == "lines" and 2 or 0) + (is_mild and 1 or 2)]
end

local totals, first, last = {}, (os.getenv("CASES") or "1.." .. CASES):match("^(%d+)%.%.(%d+)$")
for _, group in ipairs(GROUPS) do
  totals[group] = setmetatable({}, { __index = function() return 0 end })
end
for seed = assert(tonumber(first), "CASES must be a range, such as 1..20"), tonumber(last) do
  local case = (seed % 2 == 1 and station or line)(sojourn.random.new(seed, "coverage"))
  local path = support.file("network.csv", sojourn.csv.encode(case.classes))
  local used = measure.command { "baselines", "queueing", "network=" .. path, "seed=" .. seed, "threads=1" }
  local counts, remarks = judge(case, used.run)
  local format = "case %d, %s: %d classes, load %.3f, %.1f s. %s\n"
  io.stderr:write(format:format(seed, case.kind, #case.classes, case.load, used.cpu_seconds, remarks))
  for name, value in pairs(tables.merge(counts, { seconds = used.cpu_seconds })) do
    for _, total in ipairs { totals[group_of(case)], totals.all } do
      total[name] = total[name] + value
    end
  end
end

local function without(part, whole)
  if whole == 0 then return "none" end
  return ("%d of %d (%.1f%%)"):format(whole - part, whole, 100 * (1 - part / whole))
end

measure.header(
  "cases",
  "with no warning",
  "wrong winners",
  "bounds beaten",
  "called unstable",
  "intervals that cover",
  "exact figures that are right",
  "CPU-seconds"
)
for _, group in ipairs(GROUPS) do
  local total = totals[group]
  measure.row(
    group,
    without(total.warned, total.cases),
    total.wrong,
    total.beaten,
    total.unstable,
    without(total.missed, total.intervals),
    without(total.inexact, total.exact),
    ("%.0f"):format(total.seconds)
  )
end
