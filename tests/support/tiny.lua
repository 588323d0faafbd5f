-- For each shipped experiment, options under which an iteration takes a moment.
-- stylua: ignore
return {
  ppo = { copies = 8, rollout_steps = 16, hidden = { 16, 16 }, lr = 0.03 },
  auto = { env = "duration", total_steps = 1, exact = false, finish_early = false, validation_episodes = 16 },
  dcl = { copies = 4, states = 8, trial_steps = 3, hidden = { 8 }, initial_rule = "random" },
  dqn = { copies = 8, hidden = { 16 } },
  sac = { copies = 2, rollout_steps = 7, updates = 3, batch_size = 8, random_steps = 14, hidden = { 8 } },
  queueing = {
    copies = 4, rollout_steps = 100, critic_samples = 256, policy_samples = 256, critic_only_share = 0, lr = 0.03,
    baselines = { "lbfs" }, max_time = 200, warmup = 10, preset = "crisscross_IL", cap = 16,
  },
  service = { preset = "call_centre", total_steps = 1, finish_early = false, max_time = 30, baselines = { "cmu" } },
  loadbalance = { episode_jobs = 40, workers = 4, rollouts_per_input = 2, critic_hidden = { 8 } },
  spectrum = { updates = 3, copies = 4, slots = 20, hidden = { 16 }, head_hidden = { 8 }, ["eval.slots"] = 10 },
  migration = { cols = 3, rows = 2, slots = 20, copies = 8, minibatches = 2, hidden = { 16, 16 } },
  options = {
    map = "two_rooms", goal_locations = { { 2, 5 }, { 2, 2 } }, episodes_per_goal = 6, summary_interval = 6,
    max_length = 60, directions = "exact", hidden = { 8 }, ["eval.a3c"] = false,
  },
}
