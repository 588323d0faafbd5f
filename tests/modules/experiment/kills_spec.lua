local files = require "sojourn.core.files"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local support = require "tests.support"
local trials = require "tests.support.trials"

--- Twenty moments, in the order in which a run that is resumed after each comes to them.
local function draw_moments(rng)
  local function up_to(most) return 1 + math.floor(rng:uniform() * most) end
  local function within(method, iteration)
    return { method = method, iteration = iteration, instructions = math.ceil(1e5 ^ rng:uniform()) }
  end
  local function writing(file, iteration, nth)
    return { file = file, iteration = iteration, nth = nth, share = rng:uniform() }
  end
  local moments = {
    within("setup"),
    writing("config.json"),
    writing("checkpoints", 0, up_to(2)),
    writing("latest"),
    writing(up_to(2) == 1 and "metrics.csv" or "tfevents"),
  }
  local iterations = {}
  for index = 1, 10 do
    iterations[index] = up_to(trials.ITERATIONS)
  end
  table.sort(iterations)
  for index, iteration in ipairs(iterations) do
    moments[#moments + 1] = ({
      within("iterate", iteration),
      writing("safetensors", iteration, up_to(2)),
      writing(up_to(2) == 1 and "metrics.csv" or "tfevents", iteration),
    })[index % 3 + 1]
  end
  local last = {
    within("score"),
    writing("comparison.csv"),
    writing("run/results.csv"),
    writing("plots/", 0, up_to(2)),
    writing("report.html"),
  }
  return table.move(last, 1, #last, #moments + 1, moments)
end

for _, experiment in ipairs(sojourn.run.list()) do
  it(experiment .. ", killed at 20 moments, ends with the files of an unbroken run", function()
    local trial = trials.new(experiment)
    for _, moment in ipairs(draw_moments(sojourn.random.new(1, experiment))) do
      moment.mishap = "KILL"
      local status, output = trial:go_on(moment)
      assert.equal(137, status, json.encode(moment) .. "\n" .. output)
      assert.is_nil(files.kind(trial.path .. "/report.html"))
    end
    trials.same_folder(trials.new(experiment):finish(), trial:finish())
  end)
end

it("a run from another's weights that is killed before its first checkpoint starts from them again", function()
  local source = trials.new("ppo", { seed = 2 }):finish()
  local trial = trials.new("ppo", { weights = source })
  assert.equal(137, (trial:go_on { mishap = "KILL", file = "checkpoints" }))
  local latest = source .. "/checkpoints/latest.safetensors"
  local weights = files.read(latest)
  files.write(latest, files.read(source .. "/checkpoints/2.safetensors"))
  assert.matches("latest.safetensors has changed", select(2, trial:go_on()))
  files.write(latest, weights)
  trials.same_folder(trials.new("ppo", { weights = source }):finish(), trial:finish())
end)

it("a run whose checkpoints have been deleted is not trained anew", function()
  local path = trials.new("ppo"):finish()
  support.shell("rm -r checkpoints", path)
  support.fails("has no checkpoint latest; it has none", sojourn.run.resume, path)
end)
