-- Damage, changed files, other folders and other processes.
local files = require "sojourn.core.files"
local guards = require "sojourn.folder.guards"
local settings = require "sojourn.experiment.settings"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"
local trials = require "tests.support.trials"
local run, fails = sojourn.run, support.fails

local QUIET = { quiet = true, threads = 1 }

local function copy_of(path) return support.shell(("cp -r %s run"):format(support.quoted(path))).folder .. "/run" end

local function flip_byte(path, position)
  local bytes = files.read(path)
  position = position < 0 and #bytes + position or position
  files.write(path, bytes:sub(1, position - 1) .. string.char(bytes:byte(position) ~ 1) .. bytes:sub(position + 1))
end

local DAMAGES = {
  function(path) files.write(path, files.read(path):sub(1, -9)) end,
  function(path) files.write(path, "") end,
  os.remove,
  function(path) flip_byte(path, -2) end,
  function(path) flip_byte(path, assert(files.read(path):find("total_steps")) + 13) end,
}

describe("a damaged latest checkpoint", function()
  for number, experiment in ipairs(run.list()) do
    it("of " .. experiment .. " is repaired by resume, in a folder that has been moved", function()
      local whole = trials.new(experiment):finish()
      local damaged = copy_of(whole)
      DAMAGES[number % #DAMAGES + 1](damaged .. "/checkpoints/latest.safetensors")
      flip_byte(damaged .. "/checkpoints/6.safetensors", -1)
      local outcome = support.command({ "resume", "." }, damaged)
      assert.matches(
        "latest.safetensors.*; using checkpoint 4 in its place\n.*going on from iteration 4",
        outcome.stderr
      )
      trials.same_folder(whole, damaged)
    end)
  end

  it("gives way to the one before in every command, which says so once", function()
    local whole = trials.new("migration", { ["eval.checkpoint"] = "latest" }):finish()
    local commands =
      { "eval run", "task run " .. tables.sorted_keys(run.tasks("migration"))[1], "export run", "resume run" }
    for number, damage in ipairs(DAMAGES) do
      local damaged = copy_of(whole)
      damage(damaged .. "/checkpoints/latest.safetensors")
      for _, command in ipairs(number == 1 and commands or { commands[number - 1] }) do
        local outcome = support.shell("sojourn " .. command, (files.split(damaged)))
        assert.same({ 0, 1 }, { outcome.status, select(2, outcome.stderr:gsub("using checkpoint 6 in its place", "")) })
        if command == "resume run" then
          assert.is_table(sojourn.store.load(damaged .. "/checkpoints/latest.safetensors"))
        end
      end
    end
  end)

  it("is an error if there is no other", function()
    local path = trials.new("ppo"):finish()
    support.shell("truncate -s 100 checkpoints/*", path)
    fails("no earlier checkpoint is whole", run.resume, path)
  end)
end)

describe("resume", function()
  local whole
  lazy_setup(function() whole = trials.new("ppo", { ["eval.checkpoint"] = "best" }):finish() end)

  it("says how to get a damaged best checkpoint back", function()
    local damaged = copy_of(whole)
    flip_byte(damaged .. "/checkpoints/best.safetensors", -1)
    local advised = fails("best.safetensors is damaged", run.resume, damaged, QUIET):match("checkpoint=(%d+) to train")
    run.resume(damaged, tables.merge(QUIET, { checkpoint = tonumber(advised) }))
    trials.same_folder(whole, damaged)
  end)

  it("that goes back and stops there makes that checkpoint the latest", function()
    local path = copy_of(whole)
    local changes = { checkpoint = 2, iterations = 2, ["eval.checkpoint"] = "latest" }
    local shortened = run.resume(path, tables.merge(QUIET, changes))
    assert.equal(files.read(shortened:checkpoint(2)), files.read(shortened:checkpoint("latest")))
    assert.equal(2, #shortened:metrics())
  end)

  it("takes logs and results that a spreadsheet has saved with semicolons", function()
    local path = copy_of(whole)
    support.shell([[sed -i 's/,/;/g; s/\([0-9]\)\.\([0-9]\)/\1,\2/g; s/$/\r/' metrics.csv results.csv]], path)
    assert.same(run.open(whole):results(), run.open(path):results())
    assert.same(run.open(whole):metrics(), run.open(path):metrics())
    run.resume(path, tables.merge(QUIET, { checkpoint = 2 }))
    trials.same_folder(whole, path)
  end)

  it("keeps the text of earlier rows as it was", function()
    local Wordy = run.define { name = "wordy" }
    function Wordy:setup() end
    function Wordy:iterate()
      return { code = "007", sum = "=1", pair = "1,5", lines = 'a\n"b"', zero = -0.0, half = 0.5, on = true }
    end
    local path = support.train(Wordy, { iterations = 3, checkpoint_every = 1 }).path
    local before = copy_of(path)
    run.resume(path, { checkpoint = 2, quiet = true })
    trials.same_folder(before, path)
  end)

  it("says when rows are missing", function()
    local path = copy_of(whole)
    assert.matches(
      "lost its rows after iteration 2",
      support.shell("sed -i '4,$d' metrics.csv; sojourn resume .", path).stderr
    )
  end)

  it("with no folder named takes the latest run or sweep", function()
    local options = "ppo env=bandit copies=2 iterations=1 eval.episodes=2 validation_episodes=2"
    local line = "sojourn run @ && sojourn baselines @ && sojourn resume && sojourn sweep @ seed=1,2 && echo LAST"
    local outcome = support.shell(line:gsub("@", options) .. " && sojourn resume")
    assert.matches("going on from iteration 1 of runs/1-ppo", outcome.stderr, 1, true)
    assert.matches("LAST.*sweep folder: runs/3%-ppo%-sweep", outcome.stdout)
  end)
end)

describe("a folder that another process holds", function()
  it("is refused by run, resume and sweep", function()
    local folder = support.folder()
    local _ <close> = guards.hold(folder)
    for _, command in ipairs { "run", "baselines", "sweep" } do
      local outcome = support.command { command, "ppo", "env=bandit", "out=" .. folder }
      assert.matches("is being written by another process", outcome.stderr)
    end
    assert.same({ files.LOCK }, files.list(folder))
  end)

  it("gets its reports in turn, each from what it holds by then", function()
    local path = trials.new("ppo"):finish()
    local turn = guards.take_turn_to_report(path)
    os.rename(path .. "/results.csv", path .. "/later.csv")
    os.remove(path .. "/report.html")
    local report = io.popen(("%s report %s"):format(support.quoted(support.executable), support.quoted(path)))
    os.execute("sleep 0.3") -- in which a report that does not wait would end
    assert.is_nil(files.kind(path .. "/report.html"))
    os.rename(path .. "/later.csv", path .. "/results.csv")
    turn:close()
    assert.matches("the best baseline", report:read("a"))
    assert.is_true(report:close())
    assert.matches("the best baseline", files.read(path .. "/report.html"))
  end)
end)

describe("a changed file", function()
  --- Checks that resume notices a change to each file, and goes on from another working folder once it is undone.
  local function check_noticed(path, names)
    for _, name in ipairs(names) do
      local before = files.read(name)
      files.append(name, "\n")
      assert.matches(name .. " has changed", support.command({ "resume", path }).stderr, 1, true)
      files.write(name, before)
    end
    local moved = copy_of(path)
    local outcome = support.command { "resume", moved, "checkpoint=0" }
    assert.equal(0, outcome.status, outcome.stderr)
    trials.same_folder(path, moved)
  end

  local function lines(header, count, line)
    return header .. "\n" .. table.concat(tables.map(sojourn.tensor.range(1, count):totable(), line), "\n") .. "\n"
  end

  local JOBS = lines("gap,size", 500, function(job) return ("%d,%d"):format(40 + job % 7, 100 + job % 13) end)
  local CASES = {
    { "options", "map", "room.txt", "XXXXXXX\nX....SX\nX.....X\nXXXXXXX\n" },
    { "loadbalance", "trace", "jobs.csv", JOBS },
    { "loadbalance", "eval.trace", "jobs.csv", JOBS },
    { "queueing", "start_file", "states.csv", "jobs_1,jobs_2,jobs_3\n0,1,2\n", { start = "load" } },
    { "queueing", "network", "network.csv", "class,station,arrival_rate,service_rate\na,1,0.2,1\nb,1,0.2,2\n" },
    {
      "migration",
      "system_info",
      "info.csv",
      files.read(support.fixture("migration/oblong_input.csv")),
      { cols = 5, rows = 3, slots = 10 },
    },
    {
      "migration",
      "traces",
      "log.csv",
      lines("id,time,x,y", 1000, function(row) return ("%d,%d,%d,500"):format(row % 10, row // 10 * 60, row * 2) end),
      { slots = 4, stride = 1, min_path = 0 },
    },
    { "service", "arrivals", "hours.csv", "time,outage\n0,0.2\n60,0.1\n" },
    { "service", "staffing", "staff.csv", "time,front\n0,2\n720,3\n" },
    { "queueing", "cost", "cost.lua", "return function(states) return states:sum(2) end" },
    { "ppo", "env", "mine.lua", files.read(support.fixture("envs/counter.lua")) },
  }

  for _, case in ipairs(CASES) do
    local experiment, option, name, contents, changes = table.unpack(case)
    it(("is noticed for %s of %s, which was named from another folder"):format(option, experiment), function()
      local file = support.file(name, contents)
      local given = tables.merge(changes, { [option] = name, iterations = 1 })
      check_noticed(trials.new(experiment, given, ("cd %s && "):format(files.split(file))):finish(), { file })
    end)
  end

  it("has a case for each option that names one", function()
    for _, name in ipairs(run.list()) do
      local declaration = run.find(name).declaration
      for _, option in ipairs(settings.schema(declaration, declaration.env)) do
        local names_file = tostring(option.type):find("Path")
        assert(not names_file or tables.find(tables.pluck(CASES, 2), option.name), option.name)
      end
    end
  end)

  describe("of one's own experiment", function()
    local PROJECT = {
      ["child.lua"] = [[return require("sojourn").run.define { name = "child", extends = "lib/base.lua" }]],
      ["lib/base.lua"] = [[
        local Base = require("sojourn").run.define {
          name = "base",
          options = { { "data", nil, "Path" }, { "parts", nil, "Path[]" }, iterations = 2 },
        }
        local step = require "step"
        function Base:setup() self.total = 0 end
        function Base:iterate() return { total = step + require "late" } end
        return Base]],
      ["lib/step/init.lua"] = "return 1",
      ["lib/late.lua"] = "return 2",
      ["data/inner/a.txt"] = "a",
      ["part.txt"] = "b",
    }
    local home
    before_each(function()
      home = support.folder()
      for name, source in pairs(PROJECT) do
        files.make_folder((files.split(home .. "/" .. name)))
        files.write(home .. "/" .. name, source)
      end
      assert.equal(0, support.shell("sojourn run child.lua data=data parts=[part.txt] out=run", home).status)
    end)

    it("is noticed in what it extends, requires at any time, or names", function()
      assert.same({ "base.lua", "child.lua", "init.lua", "late.lua" }, files.list(home .. "/run/scripts"))
      check_noticed(
        home .. "/run",
        tables.map(tables.sorted_keys(PROJECT), function(name) return home .. "/" .. name end)
      )
    end)

    it("is noticed if it is new to a folder, or gone from it", function()
      assert.matches("data/b.txt is new", support.shell("touch data/b.txt; sojourn resume run", home).stderr)
      assert.matches("a.txt is gone", support.shell("rm -r data/*; sojourn resume run", home).stderr)
    end)

    it("is not taken from the working folder in place of the one beside the script", function()
      local outcome = support.shell(("echo 'return 9' >step.lua; sojourn resume %s/run iterations=3"):format(home))
      assert.same({ 3, 3, 3 }, tables.pluck(run.open(home .. "/run"):metrics(), "total"), outcome.stderr)
    end)
  end)

  it("for scoring alone may be replaced by another", function()
    local first, second = support.file("first.csv", JOBS), support.file("second.csv", JOBS)
    local path = trials.new("loadbalance", { ["eval.trace"] = first, iterations = 1 }):finish()
    os.remove(first)
    local resumed = run.resume(path, tables.merge(QUIET, { ["eval.trace"] = second }))
    assert.same({ second }, tables.sorted_keys(resumed.config.digests))
  end)
end)
