-- What the tests and the benchmarks share.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local tables = require "sojourn.core.tables"
local tensor = sojourn.tensor

local support = { root = files.absolute("."), executable = nil }

local scratch, made = nil, 0

local function quoted(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end
support.quoted = quoted

--- A new empty folder, removed when the tests end.
function support.folder()
  if not scratch then
    scratch = os.tmpname()
    os.remove(scratch)
  end
  made = made + 1
  files.make_folder(scratch .. "/" .. made)
  return scratch .. "/" .. made
end

function support.clean_up()
  if scratch then os.execute("rm -rf " .. quoted(scratch)) end
end

--- A new file with these contents, in a folder of its own.
function support.file(name, contents)
  local path = support.folder() .. "/" .. name
  files.write(path, contents)
  return path
end

function support.fixture(name) return support.root .. "/tests/fixtures/" .. name end

--- Runs a shell line in which `sojourn` is the executable under test. Returns { status, stdout, stderr, folder }.
function support.shell(line, folder)
  local streams = support.folder()
  folder = folder or support.folder()
  local _, _, status = os.execute(
    ("cd %s && PATH=%s:$PATH && (%s\n) </dev/null >%s/out 2>%s/err"):format(
      quoted(folder),
      quoted((files.split(support.executable))),
      line,
      quoted(streams),
      quoted(streams)
    )
  )
  return {
    status = status,
    stdout = files.read(streams .. "/out"),
    stderr = files.read(streams .. "/err"),
    folder = folder,
  }
end

--- Runs `sojourn` with these words.
function support.command(words, folder)
  return support.shell("sojourn " .. table.concat(tables.map(words, quoted), " "), folder)
end

--- Compiles a fixture as a shared library of that name. Returns its folder, for LD_LIBRARY_PATH.
function support.library(source, name)
  local outcome = support.shell(("cc -shared -fPIC -pthread -o %s %s"):format(name, quoted(support.fixture(source))))
  assert(outcome.status == 0, outcome.stderr)
  return outcome.folder
end

local MPIRUN = "env HWLOC_COMPONENTS=-gl timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none"
  .. " --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"

--- The start of a shell line that runs the rest on some ranks. mpirun listens on every interface, so it gets a network
--- of its own wherever one can be made. Open MPI does not free all that it allocates, so leaks are not looked for.
function support.mpirun(ranks)
  if not support.isolation then
    local isolation = [[unshare -n sh -c 'ip link set lo up && exec "$@"' - ]]
    support.isolation = support.shell(isolation .. "true").status == 0 and isolation or ""
    -- Open MPI 4 wants ssh unless it is told to stay on this machine; 5 does not, and refuses that option.
    support.launch = support.shell("mpirun --version").stdout:find("%) [1-4]%.") and " --mca plm isolated" or ""
  end
  return ("ASAN_OPTIONS=detect_leaks=0 %s%s%s -n %d "):format(support.isolation, MPIRUN, support.launch, ranks)
end

--- Trains in this process, quietly and into a scratch folder.
function support.train(experiment, options)
  return sojourn.run.train(experiment, tables.merge({ out = support.folder(), quiet = true, threads = 1 }, options))
end

--- The row of a run's results for a policy and a metric.
function support.result(run, policy, metric)
  local rows = tables.filter(run:results(), function(row) return row.policy == policy and row.metric == metric end)
  return rows[1] or error(("no result for %s on %s"):format(policy, metric), 2)
end

--- Asserts equal shapes, and elements within `tolerance`, absolute plus relative.
function support.near(expected, actual, tolerance, what)
  local a, b = tensor.new(expected, "float64"), tensor.new(actual, "float64")
  local close = tables.equal(a.shape, b.shape)
    and (a:eq(b) | (a - b):abs():le((a:abs() + 1) * (tolerance or 1e-9))):all():item()
  if not close then error(("%sexpected\n%s\ngot\n%s"):format(what and what .. ": " or "", a, b), 2) end
end

--- Asserts that a call fails with a message that holds `words`, and returns the message.
function support.fails(words, action, ...)
  local succeeded, message = pcall(action, ...)
  if succeeded or not tostring(message):find(words, 1, true) then
    error(("expected an error with %q, got %s"):format(words, succeeded and "none" or tostring(message)), 2)
  end
  return message
end

--- Asserts that two runs ended with the same bits and, timings aside, logged the same.
function support.same_run(first, second)
  local function log_of(run)
    local rows = run:metrics()
    for _, row in ipairs(rows) do
      for name in pairs(row) do
        if name:find("_seconds$") or name:find("_per_second$") then row[name] = nil end
      end
    end
    return sojourn.csv.encode(rows)
  end
  local ours, theirs = sojourn.store.load(first:checkpoint("latest")), sojourn.store.load(second:checkpoint("latest"))
  for name in pairs(tables.merge(ours, theirs)) do
    if not (ours[name] and theirs[name] and ours[name]:tobytes() == theirs[name]:tobytes()) then
      error("the runs differ in tensor " .. name, 2)
    end
  end
  if log_of(first) ~= log_of(second) then
    error(("the logs differ:\n%s\n%s"):format(log_of(first), log_of(second)), 2)
  end
  if files.read(first:file("results.csv")) ~= files.read(second:file("results.csv")) then
    error("the results differ", 2)
  end
end

--- Asserts that threads change nothing, and that another process goes on from the middle to the same end.
function support.repeats_and_resumes(experiment, options)
  options = tables.merge(options, { checkpoint_every = options.iterations // 2 })
  local unbroken, other =
    support.train(experiment, options), support.train(experiment, tables.merge(options, { threads = 2 }))
  support.same_run(unbroken, other)
  local outcome = support.command { "resume", other.path, "checkpoint=" .. options.checkpoint_every }
  if outcome.status ~= 0 then error("resume failed: " .. outcome.stderr, 2) end
  support.same_run(unbroken, other)
  return unbroken
end

return support
