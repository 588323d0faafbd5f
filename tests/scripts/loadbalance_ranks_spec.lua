local sojourn = require "sojourn"
local support = require "tests.support"

local SMALL = "sojourn run loadbalance threads=1 quiet=true iterations=3 episode_jobs=30 workers=12 critic_hidden=8 "
  .. "validate_every=0 eval.episodes=2 "

describe("load balancing on MPI ranks", function()
  if support.shell("command -v mpirun").status ~= 0 then return pending("MPI is not installed") end

  -- Six workers a rank cut an input's four rollouts in two, and a horizon makes the ranks' episodes differ in length.
  for _, options in ipairs { "advantage_baseline=rollout", "advantage_baseline=meta horizon=900 differential=true" } do
    it("ends with the weights of one process, with " .. options, function()
      local line = SMALL .. options
      local outcome = support.shell(line .. " out=alone && " .. support.mpirun(2) .. line .. " out=shared")
      assert.equal(0, outcome.status, outcome.stderr)
      local alone, shared = sojourn.run.open(outcome.folder .. "/alone"), sojourn.run.open(outcome.folder .. "/shared")
      assert.equal(2, shared.config.ranks)
      assert.equal(alone:metrics()[3].total_steps, shared:metrics()[3].total_steps)
      assert.is_true(alone:policy():get_flat_parameters():equal(shared:policy():get_flat_parameters()))
    end)
  end
end)
