local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local json = require "sojourn.core.json"
local sojourn = require "sojourn"
local stored = require "tests.support.stored"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local run, tensor = sojourn.run, sojourn.tensor

local function fixture(experiment) return support.fixture(("runs/format_%d/%s"):format(guards.FORMAT, experiment)) end

-- The stored queueing run has a cap of 4 at a load of 0.9. Its "exact" costs, a fifth of the true ones, and the optimum
-- that came from them are still there to read, but are not given again.
local function is_withdrawn(path, use, figure)
  if use == "opened" or not path:find("format_1/queueing$") then return false end
  return figure:find("exact_cost$") or figure:find("^optimal")
end

describe("a stored run", function()
  local fastest, kernels = tensor.kernels()
  after_each(function() tensor.kernels(fastest) end)

  for _, path in ipairs(stored.list()) do
    it(
      path:match("[^/]*/[^/]*$") .. " opens, evaluates, exports and resumes as it did, on each set of kernels",
      function()
        local expected = json.decode(files.read(path .. ".json"))
        for _, name in ipairs(kernels) do
          tensor.kernels(name)
          local found = stored.use(stored.copy(path))
          for use, figures in pairs(expected) do
            assert.is_not_nil(next(figures))
            for figure, value in pairs(figures) do
              local place = ("%s: %s: %s"):format(name, use, figure)
              if is_withdrawn(path, use, figure) then
                assert.is_nil(found[use][figure], place)
              else
                support.near(value, assert(found[use][figure], place), 1e-3, place)
              end
            end
          end
        end
      end
    )
  end

  it("is there for each experiment, and names no path from the root", function()
    for _, experiment in ipairs(run.list()) do
      assert.equal(guards.FORMAT, run.open(fixture(experiment)).config.format_version)
      assert.equal("", support.shell([[grep -rlE '"/[a-z]+/' .]], fixture(experiment)).stdout)
    end
  end)

  it("of a release is never made again, and nor are its figures", function()
    local copy = stored.copy(support.fixture("runs"))
    local figures = copy .. "/format_1/dqn.json"
    local function make() return support.command({ "tests/fixtures/runs/make.lua", copy }, support.root) end
    files.write(figures, "{}")
    assert.same({ 0, "{}" }, { make().status, files.read(figures) })
    assert.equal(0, support.shell("rm -r format_1/dqn format_1/dqn.json", copy).status)
    assert.matches("dqn and its figures have been released", make().stderr)
    assert.is_nil(files.kind(figures))
  end)

  it("of a later format is refused by every command, and not taken for damaged", function()
    local later = guards.FORMAT + 1
    local function in_config(path)
      local config = json.decode(files.read(path .. "/config.json"))
      files.write(path .. "/config.json", json.encode(tables.merge(config, { format_version = later })))
    end
    local function in_checkpoint(path)
      local latest = path .. "/checkpoints/latest.safetensors"
      local tensors, metadata = sojourn.store.load(latest)
      sojourn.store.save(path .. "/checkpoints/2.safetensors", tensors, metadata)
      sojourn.store.save(latest, tensors, tables.merge(metadata, { format_version = tostring(later) }))
    end
    for _, change in ipairs { in_config, in_checkpoint } do
      local path = stored.copy(fixture("migration"))
      change(path)
      for _, command in ipairs {
        run.resume,
        run.evaluate,
        function() run.export(path, { out = path .. "/policy.c" }) end,
        function() run.task(path, (next(run.tasks("migration")))) end,
        function() support.train("migration", { config = path, weights = path }) end,
      } do
        support.fails(("has format %d, and this Sojourn reads up to %d"):format(later, guards.FORMAT), command, path)
      end
    end
  end)
end)

it("a run goes on under a later release that has added options and state", function()
  local function release(added)
    local Env = sojourn.envs.define { name = "evolving", options = { bonus = added and 5 } }
    function Env:spaces() return { observation = 1, actions = 2 } end
    function Env:observe() return { 0 } end
    function Env:step() return added and self.options.bonus or 0, true end
    local Mine = run.define { name = "evolving", env = "evolving", options = { gain = added and 2 } }
    function Mine:setup()
      self.env, self.total, self.offset = self:make_env(), 0, added and 100
      self.env:reset()
    end
    function Mine:iterate()
      local _, reward = self.env:step { 1 }
      self.total = self.total + (added and self.options.gain + self.offset + reward:item() or 1)
      return { total = self.total }
    end
    function Mine:score() end
  end
  release(nil)
  local path = support.train("evolving", { iterations = 1 }).path
  release(true)
  assert.same({ 1, 108 }, tables.pluck(run.resume(path, { iterations = 2, quiet = true }):metrics(), "total"))
end)
