-- The hardest setting: 3 to 11 users who learn only of their own packets. It takes about ten CPU-minutes.
local sojourn = require "sojourn"
local measure = require "tests.bench.measure"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local Sharing = sojourn.run.define { name = "sharing", extends = "spectrum" }

--- Pays a user for its own packets, by less the further it is ahead of the mean, and charges it for its collisions.
function Sharing:prepare(rollout)
  local episodes = sojourn.run.find("spectrum").prepare(self, rollout)
  local shape = { #episodes.actions, self.env.copies, self.env.spaces.agents }
  local sent = episodes.next_observations:select(3, self.env.spaces.observation[1]):reshape(shape)
  local collided = episodes.actions:reshape(shape):gt(1) & sent:eq(0)
  local before = sent:cumsum(1) - sent
  local lead = before - before:sum(3, true) / episodes.active:reshape(shape):sum(3, true)
  local worth = (1 - lead / 10):clamp(-0.5, 1.5)
  episodes.rewards = (sent * worth - collided:to("float32") * 0.2):reshape(episodes.rewards.shape)
  return episodes
end

local SETTINGS = {
  mode = "ack",
  min_users = 3,
  max_users = 11,
  n_step = 3,
  lr = 5e-3,
  iterations = 1200,
  validate_every = 10,
  ["eval.episodes"] = 1000,
}
local ATTEMPTS = {
  { "the `sum` reward", "spectrum", { slots = 40, copies = 16, gamma = 0.8 } },
  -- Here reward=fair only makes fairness count in the choice of the best checkpoint.
  { "a shaped reward", Sharing, { slots = 75, copies = 8, gamma = 0.85, reward = "fair", validation_episodes = 32 } },
}

local function row(name, run, policy, seconds)
  local function score(metric) return support.result(run, policy, metric).value end
  measure.row(name, ("%.3f"):format(score("throughput")), ("%.2f"):format(score("jain")), seconds or "")
end

measure.header("policy", "throughput", "jain", "CPU-seconds")
for index, attempt in ipairs(ATTEMPTS) do
  local started = sojourn.system.cpu_seconds()
  local run = support.train(attempt[2], tables.merge(SETTINGS, attempt[3]))
  for _, baseline in ipairs(index == 1 and { "aloha", "backoff" } or {}) do
    row("`" .. baseline .. "`", run, baseline)
  end
  row("DQSA with " .. attempt[1], run, "learned", ("%.0f"):format(sojourn.system.cpu_seconds() - started))
end
