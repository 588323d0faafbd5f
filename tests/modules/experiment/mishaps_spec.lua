-- SIGTERM and full disks.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local trials = require "tests.support.trials"

local function terminate(trial, moment, saved)
  local status, output = trial:go_on(tables.merge(moment, { mishap = "TERM" }))
  assert.equal(130, status, output)
  if saved then
    assert.matches("to go on: sojourn resume " .. trial.path, output, 1, true)
    assert.equal(saved, trial:saved_iteration())
  end
end

local function fill_disk(trial, name, iteration)
  local status, output =
    trial:go_on { mishap = "full", file = "/run/" .. name:gsub("%p", "%%%0"), iteration = iteration }
  assert.matches("cannot write [^\n]*/run/" .. name:gsub("%p", "%%%0") .. "%S*: File too large\n", output)
  assert.equal(name == "config.json" and 2 or 1, status)
  for left in pairs(trials.contents(trial.path)) do -- which also reads every event
    assert.is_false(files.is_partial(left))
  end
  if iteration then
    assert.is_true(trial:saved_iteration() < iteration)
    assert.matches("\n$", files.read(trial.path .. "/metrics.csv"))
  end
end

for _, experiment in ipairs(sojourn.run.list()) do
  describe(experiment, function()
    local unbroken
    lazy_setup(function() unbroken = trials.new(experiment):finish() end)

    it("saves and exits on SIGTERM in every phase", function()
      local trial = trials.new(experiment)
      terminate(trial, { method = "setup" })
      terminate(trial, { method = "iterate", iteration = 1 }, 1)
      terminate(trial, { file = "checkpoints/2" }, 3)
      terminate(trial, { method = "score" }, trials.ITERATIONS)
      terminate(trial, { file = "plots/" }, trials.ITERATIONS)
      trials.same_folder(unbroken, trial:finish())
    end)

    it("names each file that a full disk refuses, and loses nothing", function()
      local trial = trials.new(experiment)
      if experiment == "ppo" then -- all experiments write these alike
        for _, name in ipairs { "config.json", "checkpoints/0", "checkpoints/latest", "metrics.csv", "events" } do
          fill_disk(trial, name)
        end
        for _, name in ipairs { "checkpoints/best", "checkpoints/2", "checkpoints/latest" } do
          fill_disk(trial, name, 2)
        end
        fill_disk(trial, "metrics.csv", 3)
        fill_disk(trial, "events", 3)
      end
      local common = { "config.json", "metrics.csv", "comparison.csv", "results.csv", "notes.txt", "report.html" }
      for _, name in ipairs(files.list(unbroken)) do
        local is_due = experiment == "ppo" and (tables.find(common, name) or 0) > 2
          or name:find("%.csv$") and not tables.find(common, name)
        if is_due then fill_disk(trial, name) end
      end
      fill_disk(trial, "plots/")
      trials.same_folder(unbroken, trial:finish())
    end)
  end)
end

it("options with two workers saves on SIGTERM, and goes on", function()
  local trial = trials.new("options", { workers = 2 })
  terminate(trial, { method = "iterate", iteration = 2 }, 2)
  assert.same({ 1, 2, 3, 4, 5, 6 }, tables.pluck(sojourn.run.open(trial:finish()):metrics(), "iteration"))
end)

it("loadbalance on two ranks goes on after SIGTERM and after kills", function()
  local trial = trials.new("loadbalance", {}, support.mpirun(2))
  assert.equal(130, (trial:go_on { mishap = "TERM", method = "iterate", iteration = 1 }))
  assert.equal(1, trial:saved_iteration())
  assert.equal(137, (trial:go_on { mishap = "KILL", file = "latest", iteration = 4 }))
  trials.same_folder(trials.new("loadbalance", {}, support.mpirun(2)):finish(), trial:finish())
end)

it("output that cannot be written is an error, and the run is whole", function()
  local trial = trials.new("ppo", {}, ">/dev/full ")
  local status, output = trial:go_on()
  assert.equal(1, status)
  assert.matches("cannot write the output: No space left on device", output)
  trials.same_folder(trials.new("ppo"):finish(), trial.path)
end)

it("a folder that cannot be written is an error, and stays as it was", function()
  local trial = trials.new("ppo")
  terminate(trial, { method = "iterate", iteration = 2 }, 2)
  local before = trials.contents(trial.path)
  -- Root may write anywhere, unless it gives up that right.
  local as_owner = support.shell("id -u").stdout == "0\n" and "setpriv --bounding-set=-dac_override " or ""
  for command, message in pairs {
    resume = "cannot write run/config.json",
    eval = "cannot make the folder run/1-eval",
    report = "cannot make the folder run/plots",
  } do
    local line = ("chmod -R a-w run; %ssojourn %s run; echo $?; chmod -R u+w run"):format(as_owner, command)
    local outcome = support.shell(line, (files.split(trial.path)))
    assert.matches(message .. ": Permission denied", outcome.stderr, 1, true)
    assert.not_equal("0\n", outcome.stdout)
  end
  assert.same(before, trials.contents(trial.path))
end)
