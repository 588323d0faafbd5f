-- Events a CPU-second in `service`, under a rule and under a network, and as the servers grow. It times the same
-- call centre in SimPy too, if that is installed as peers/README.md says.
local measure = require "tests.bench.measure"
local sojourn = require "sojourn"

local COPIES = 256

--- Arrivals, ends of service and jobs that give up.
local function events_in(episodes)
  local events = 0
  for _, episode in ipairs(episodes) do
    events = events + 2 * episode.ratios.abandoned[2] -- each job comes, and goes
  end
  return events
end

local function rate_of(options, episodes, policy_for)
  options.copies, options.warmup = math.min(COPIES, episodes), 0
  local env, rates = sojourn.envs.make("service", options), {}
  for round = 1, 5 do
    local policy, started = policy_for(env), sojourn.system.cpu_seconds()
    local played = sojourn.rl.evaluate(env, policy, { episodes = episodes })
    rates[round] = events_in(played) / (sojourn.system.cpu_seconds() - started)
  end
  return measure.median(rates)
end

local function cmu(env) return env:baseline "cmu" end

local function network(env)
  local actor = sojourn.rl.network { observation = env.spaces.observation, outputs = env.spaces.actions, rng = 1 }
  return sojourn.rl.Policy { network = actor, spaces = env.spaces, rng = 1 }
end

--- 50 classes, each with two of 20 stations, at a load of 0.95.
local function large(servers)
  local rows = {}
  for class = 1, 50 do
    local rate = 0.95 * servers / 50
    for skill, station in ipairs { class % 20, (7 * class + 1) % 20 } do
      local row = { class = class, station = station, servers = servers // 20, service_time = 0.9 + skill / 10 }
      row.arrival_rate, row.patience, row.service_cv = rate, 2, 1.2
      rows[#rows + 1] = row
    end
  end
  return { network = rows, max_time = 20000 / servers }
end

local function millions(rate) return ("%.2f"):format(rate / 1e6) end

sojourn.system.threads(1)
measure.header("system", "policy", "million events a CPU-second")
local ours = rate_of({}, 512, cmu)
measure.row("`call_centre`", "`cmu`", millions(ours))
measure.row("`call_centre`", "a network of 64 and 64 units", millions(rate_of({}, 256, network)))
for _, servers in ipairs { 100, 1000, 10000 } do
  measure.row(
    ("50 classes, 20 stations, %d servers"):format(servers),
    "`cmu`",
    millions(rate_of(large(servers), 8, cmu))
  )
end

local python = measure.peer("simpy")
if not python then return print("SimPy is not installed, so it was not timed.") end
local theirs, their_share = python("service_simpy.py"):match("(%S+) (%S+)")
measure.row("`call_centre` in SimPy", "`cmu`", millions(theirs))
local env = sojourn.envs.make("service", { copies = 100 })
local share = sojourn.rl.summarize(sojourn.rl.evaluate(env, cmu(env), { episodes = 300 })).abandoned
print(
  ("\nThe ratio is %.0f. The share of the calls that give up is %.4f here, and %.4f there."):format(
    ours / theirs,
    share,
    their_share
  )
)
