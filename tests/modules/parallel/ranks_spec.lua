local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local parallel = sojourn.parallel

local function script(ranks, source)
  local path = support.file(
    "s.lua",
    'local sojourn = require "sojourn"; local parallel, tensor = sojourn.parallel, sojourn.tensor\n' .. source
  )
  return support.shell(support.mpirun(ranks) .. "sojourn " .. path)
end

describe("one rank alone", function()
  it("gets its own values back", function()
    assert.same({ 1, 1 }, { parallel.rank(), parallel.size() })
    assert.same(
      { { 1, 2 }, { 1, 2 } },
      { parallel.all_reduce({ 1, 2 }, "mean"):totable(), parallel.broadcast({ 1, 2 }):totable() }
    )
    assert.same({ { 1, 2 } }, parallel.gather({ 1, 2 }):totable())
    support.fails("from 1 to 1, got 2", parallel.broadcast, { 1 }, 2)
  end)
end)

describe("several ranks", function()
  it("exchange tensors, gradients and statistics, and their children are no ranks", function()
    local outcome = script(
      4,
      [[
      local rank = parallel.rank()
      local own = tensor.new({ rank, -rank }, "int64")
      local weight = tensor.zeros(1):requires_grad_()
      sojourn.optim.SGD({ parameters = { weight }, lr = 1, across_ranks = true }):minimize((weight * rank):sum())
      local normalizer = sojourn.rl.Normalizer { shape = {} }
      normalizer:update(tensor.full(rank, rank))
      normalizer:synchronize()
      local found = {
        parallel.all_reduce(own), parallel.all_reduce(own, "mean"), parallel.all_reduce(own, "max"),
        parallel.broadcast(own, 3), parallel.gather(own):select(2, 2), weight,
        normalizer.mean:flatten(), normalizer.variance:flatten(),
      }
      local child = io.popen("sojourn -e 'io.write(require(\"sojourn\").parallel.size())'"):read("a")
      local shown = ("%g "):rep(15):format(table.unpack(tensor.cat(found):totable()))
      io.write(("%d %s %s\n"):format(parallel.size(), child, shown))]]
    )
    assert.equal(("4 1 10 -10 2.5 -2.5 4 -1 3 -3 -1 -2 -3 -4 -2.5 3 1 \n"):rep(4), outcome.stdout, outcome.stderr)
  end)

  it("all get NaN as the extreme, wherever one of them has it", function()
    local outcome = script(
      2,
      [[
      for _, length in ipairs { 3, 67 } do
        for _, dtype in ipairs { "float32", "float64" } do
          for extreme, reduction in ipairs { "min", "max" } do
            local own = tensor.full(length, parallel.rank(), dtype)
            own[parallel.rank()] = 0 / 0
            local found = parallel.all_reduce(own, reduction)
            assert(found.dtype == dtype and found[1] ~= found[1] and found[2] ~= found[2] and found[length] == extreme)
          end
        end
      end
      os.exit(true)]]
    )
    assert.equal(0, outcome.status, outcome.stderr)
  end)

  it("end with the message of one that fails", function()
    local outcome =
      script(3, 'parallel.all_reduce(0); if parallel.rank() == 2 then error("no luck") end parallel.all_reduce(0)')
    assert.equal(1, outcome.status)
    assert.matches("sojourn: rank 2 of 3: [^\n]*s.lua:2: no luck", outcome.stderr)
  end)

  it("do not hang when they fall out of step", function()
    for _, source in ipairs {
      "parallel.gather(tensor.zeros(parallel.rank()))",
      "for _ = 1, parallel.rank() do parallel.all_reduce(0) end",
      "if parallel.rank() == 1 then parallel.all_reduce(1) end",
      "if parallel.rank() == 1 then os.exit(0) end parallel.all_reduce(1)",
    } do
      local outcome = script(2, source)
      assert.equal(1, outcome.status)
      assert.matches("the ranks are out of step", outcome.stderr)
    end
  end)
end)

describe("a launcher that does not fit", function()
  local MEAN = [[ sojourn -e 'print(require("sojourn").parallel.all_reduce(10, "mean"):item())']]

  it("is refused before any work, unless the processes are meant to work apart", function()
    for _, variables in ipairs { "PMI_SIZE=2 PMI_RANK=0", "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0", "PMIX_RANK=1" } do
      local outcome = support.shell(variables .. " sojourn run ppo")
      assert.same({ 2, {} }, { outcome.status, files.list(outcome.folder) })
      assert.matches("has started several processes.*mpirun.*SOJOURN_ALONE=1", outcome.stderr)
      assert.equal(1, support.shell(variables .. MEAN).status)
      assert.equal("10.0\n", support.shell("SOJOURN_ALONE=1 " .. variables .. MEAN).stdout)
    end
    local batch_script, terminal = "SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=1"
    for _, variables in ipairs { batch_script, terminal, "PMI_SIZE=1" } do
      assert.equal("10.0\n", support.shell("SLURM_PROCID=0 " .. variables .. MEAN).stdout)
    end
  end)

  it("is found out when the library puts each rank in a world of its own", function()
    local library = support.library("mocks/lonely_mpi.c", "libmpi.so.40")
    local rank = ("LD_LIBRARY_PATH=%s OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0"):format(library)
    local outcome = support.shell(rank .. MEAN)
    assert.same({ 1, "" }, { outcome.status, outcome.stdout })
    assert.matches(library .. "/libmpi.so.40 takes this process for rank 1 of 1", outcome.stderr, 1, true)
    assert.equal(0, support.shell(rank .. " sojourn -e 'print(1)'").status)
  end)
end)

describe("a training on several ranks", function()
  local function on(ranks, line, folder) return support.shell(support.mpirun(ranks) .. "sojourn " .. line, folder) end

  local function train(ranks, line)
    local outcome = on(ranks, "run " .. line .. " iterations=4 checkpoint_every=2 out=run")
    assert.equal(0, outcome.status, outcome.stderr)
    assert.equal(1, select(2, outcome.stdout:gsub("run folder", "")))
    return sojourn.run.open(outcome.folder .. "/run")
  end

  for _, case in ipairs {
    { 3, "ppo env=memory copies=7 rollout_steps=9 hidden=[8] eval.episodes=10", steps = 4 * 7 * 9 },
    { 2, "ppo env=memory copies=8 advantage_baseline=rollout hidden=[8] eval.episodes=10", name = "ppo with twins" },
    {
      2,
      "queueing preset=crisscross_IL copies=6 rollout_steps=100 critic_samples=512 policy_samples=256 eval.episodes=2",
    },
  } do
    it(("repeats, resumes and keeps one set of weights: %s"):format(case.name or case[2]:match("%a+")), function()
      local unbroken, other = train(case[1], case[2]), train(case[1], case[2])
      assert.equal(0, on(case[1], "resume checkpoint=2 " .. other.path).status)
      support.same_run(unbroken, other)
      if case.steps then assert.equal(case.steps, unbroken:metrics()[4].total_steps) end

      -- Only what differs from the first rank's is stored for the others.
      local own_states = 0
      for name in pairs((sojourn.store.load(unbroken:checkpoint()))) do
        assert.falsy(
          name:find("^rank_%d%.policy%.n") or name:find("^rank_%d%.critic%.") or name:find("^rank.*moments"),
          name
        )
        own_states = own_states + (name:find("^rank_2%.") and 1 or 0)
      end
      assert.is_true(own_states > 0)
      assert.same(unbroken:results(), sojourn.run.evaluate(unbroken.path, { quiet = true }):results())
      support.fails(("under `mpirun -n %d`"):format(case[1]), sojourn.run.resume, unbroken.path)
    end)
  end

  it("learns", function()
    local outcome =
      on(2, "run ppo env=mask copies=16 rollout_steps=32 hidden=[16] lr=0.01 iterations=12 eval.episodes=50 out=run")
    local finished = sojourn.run.open(outcome.folder .. "/run")
    assert.equal(
      support.result(finished, "optimal", "return").value,
      support.result(finished, "learned", "return").value
    )
  end)

  it("that fails on one rank keeps its last checkpoint, and goes on from it", function()
    local path = support.file(
      "fragile.lua",
      [[
      local sojourn = require "sojourn"
      local PPO = sojourn.run.find "ppo"
      local Fragile = sojourn.run.define { name = "fragile", extends = PPO }
      function Fragile:iterate(iteration)
        if iteration == 3 and sojourn.parallel.rank() == 2 and not io.open("mended") then error("out of luck") end
        return PPO.iterate(self, iteration)
      end
      return Fragile]]
    )
    local options = " env=bandit copies=4 rollout_steps=4 eval.episodes=5"
    local failed = on(2, "run " .. path .. options .. " iterations=4 checkpoint_every=2 out=run")
    assert.equal(1, failed.status)
    assert.matches("rank 2 of 2: [^\n]*out of luck", failed.stderr)
    files.write(failed.folder .. "/mended", "")
    assert.matches("going on from iteration 2", on(2, "resume run", failed.folder).stderr)
    support.same_run(train(2, "ppo" .. options), sojourn.run.open(failed.folder .. "/run"))
  end)

  it("is refused once, and makes nothing, if the experiment cannot share it", function()
    local outcome = on(2, "run dqn")
    assert.same(
      { 2, 1, {} },
      { outcome.status, select(2, outcome.stderr:gsub("dqn cannot share", "")), files.list(outcome.folder) }
    )
  end)
end)
