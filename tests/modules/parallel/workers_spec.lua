local sojourn = require "sojourn"
local support = require "tests.support"
local nn, optim, parallel, tensor = sojourn.nn, sojourn.optim, sojourn.parallel, sojourn.tensor

-- It calls the C library, where ThreadSanitizer hands over the signals that it holds back.
local function spin()
  while true do
    sojourn.system.wall_seconds()
  end
end

describe("workers", function()
  local workers
  setup(function() workers = parallel.Workers(3) end)
  teardown(function() workers:close() end)

  it("return their results in order", function()
    assert.same({ 13, 23, 33 }, workers:run(function(worker, scale) return worker.index * scale + worker.count end, 10))
  end)

  it("keep globals of their own from one run to the next", function()
    workers:run(function(worker) rawset(_G, "kept", worker.index) end)
    assert.same({ 1, 2, 3 }, workers:run(function() return rawget(_G, "kept") end))
    assert.is_nil(rawget(_G, "kept"))
  end)

  it("share tensors and their views, and copy tables", function()
    local matrix, list = tensor.zeros { 2, 3 }, { 0 }
    workers:run(function(worker, row)
      row[worker.index], list[1] = worker.index, 1
    end, matrix[2])
    assert.same({ { 0, 0, 0 }, { 1, 2, 3 } }, matrix:totable())
    assert.same({ 0 }, list)
  end)

  it("get every kind of plain value there and back unchanged", function()
    local value = { 0.1 + 0.2, math.mininteger, -math.huge, "a\0\r\n\255]]", false, [false] = 2.0, [2.5] = { 0 / 0 } }
    value.loop = value
    local back = workers:run(function(_, absent, given) return absent == nil and given end, nil, value)[1]
    assert.same({ table.unpack(value) }, { table.unpack(back) })
    assert.equal("float", math.type(back[false]))
    assert.is_true(back[2.5][1] ~= back[2.5][1])
    assert.equal(back, back.loop)
  end)

  it("get a long chain of tables", function()
    local chain
    for _ = 1, 5000 do
      chain = { rest = chain }
    end
    local function length()
      local count = 0
      while chain do
        count, chain = count + 1, chain.rest
      end
      return count
    end
    assert.equal(5000, workers:run(length)[1])
  end)

  it("get closures that still share their variables, and streams where they stood", function()
    local count, rng, floor = 0, sojourn.random.new(3), math.floor
    local function add() count = count + 1 end
    rng:uniform()
    local results = workers:run(function()
      add()
      return { floor(count + 0.5), rng:uniform() }
    end)
    assert.same({ 1, rng:uniform() }, results[3])
  end)

  it("get a user's own kind of module", function()
    local Doubled = nn.define "Doubled"
    function Doubled:init(options) self.layer = nn.Linear(options) end
    function Doubled:forward(input) return self.layer(input) * 2 end
    local module = Doubled { inputs = 2, outputs = 1, rng = 1 }
    local results = workers:run(function() return { module { 1, 2 }:item(), module:parameter_count() } end)
    assert.same({ module { 1, 2 }:item(), 3 }, results[2])
  end)

  it("share an optimizer: steps under the lock equal those of one thread", function()
    local function make()
      local network = nn.Linear { inputs = 2, outputs = 1, rng = 1 }
      return network, optim.Adam { parameters = network, lr = 0.1 }
    end
    local function step(network, optimizer) optimizer:minimize(network({ 1, 2 }):square():sum()) end
    local shared, optimizer = make()
    workers:run(function(worker)
      for _ = 1, 20 do
        worker:locked(step, shared, optimizer)
      end
    end)
    local alone, own = make()
    for _ = 1, 60 do
      step(alone, own)
    end
    assert.same(alone:get_flat_parameters():totable(), shared:get_flat_parameters():totable())
  end)

  it("lose no increment", function()
    local counter = tensor.zeros(1, "int64")
    workers:run(function()
      for _ = 1, 5000 do
        parallel.increment(counter, 2)
      end
    end)
    assert.equal(30000, counter[1])
    support.fails("must be an int64 tensor of one element", parallel.increment, tensor.zeros(1))
  end)

  it("can all use the thread pool and LAPACK", function()
    local matrix, before = sojourn.random.new(1):normal({ 300, 300 }, "float64"), sojourn.system.threads()
    finally(function() sojourn.system.threads(before) end)
    sojourn.system.threads(2)
    local function compute() return sojourn.linalg.solve(matrix:matmul(matrix), matrix[1]):tobytes() end
    local expected = compute()
    assert.same({ expected, expected, expected }, workers:run(compute))
  end)

  it("pass no barrier before all have come", function()
    local arrivals = tensor.zeros(1, "int64")
    local early = parallel.run(8, function(worker)
      local count = 0
      for round = 1, 50 do
        parallel.increment(arrivals)
        worker:barrier()
        count = count + (parallel.increment(arrivals, 0) < 8 * round and 1 or 0)
      end
      return count
    end)
    assert.same({ 0, 0, 0, 0, 0, 0, 0, 0 }, early)
  end)

  it("do not wait for one that has returned", function()
    assert.same({ true, true, true }, workers:run(function(worker) return worker.index == 1 or worker:barrier() end))
  end)

  it("are released from the barrier by a stop, for that run alone", function()
    local released = tensor.zeros(1, "int64")
    local results = workers:run(function(worker)
      if worker.index > 1 then return { worker:barrier(), parallel.increment(released) > 0 } end
      worker:stop()
      repeat
      until parallel.increment(released, 0) == 2
      return worker:stopped()
    end)
    assert.same({ true, { false, true }, { false, true } }, results)
    assert.same({ true, true, true }, workers:run(function(worker) return worker:barrier() end))
  end)

  it("all end on an error in one, which comes back with its traceback", function()
    local function culprit() error("out of luck") end
    local went_on = tensor.zeros(1)
    local problem = support.fails("worker 2: ", workers.run, workers, function(worker)
      if worker.index == 2 then culprit() end
      if worker.index == 3 then coroutine.wrap(spin)() end
      worker:barrier()
      went_on[1] = 1
    end)
    assert.matches("workers_spec.lua:%d+: out of luck\nstack traceback:.*'culprit'", problem)
    assert.equal(0, went_on[1])
    assert.same({ 1, 2, 3 }, workers:run(function(worker) return worker.index end))
  end)

  it("end even if they swallow the interrupt once", function()
    support.fails("worker 1: boom", workers.run, workers, function(worker)
      worker:barrier()
      if worker.index == 1 then error("boom", 0) end
      pcall(spin)
      spin()
    end)
  end)

  it("refuse to deadlock on the lock", function()
    support.fails("holds the lock", workers.run, workers, function(worker) worker:locked(worker.barrier, worker) end)
    support.fails("already", workers.run, workers, function(worker) worker:locked(worker.locked, worker, print) end)
  end)

  it("name what cannot be passed", function()
    local thread = coroutine.create(print)
    support.fails("thread is", workers.run, workers, function() return thread end)
    support.fails("make it, or the env that holds it", workers.run, workers, print, sojourn.envs.make "cartpole")
    support.fails("the result is", workers.run, workers, function() return coroutine.create(print) end)
  end)

  it("check their number, and refuse work once closed", function()
    support.fails("at least 1", parallel.Workers, 0)
    support.fails("at most 256", parallel.Workers, 257)
    local closed = parallel.Workers(1)
    closed:close()
    closed:close()
    support.fails("have been closed", closed.run, closed, print)
  end)

  it("stop on Ctrl-C, and can work again", function()
    local script = [[
      local sojourn = require "sojourn"
      local workers = sojourn.parallel.Workers(3)
      print(pcall(workers.run, workers, function(worker)
        if worker.index == 1 then io.popen("kill -INT " .. sojourn.system.process_id()):close() end
        if worker.index == 2 then worker:barrier() end
        while true do sojourn.system.wall_seconds() end
      end))
      sojourn.system.clear_interrupt()
      print(table.concat(workers:run(function(worker) return worker.index end)))
    ]]
    assert.equal("false\tinterrupted\n123\n", support.command({ support.file("stop.lua", script) }).stdout)
  end)

  if os.getenv("TSAN_OPTIONS") then
    it("are reported when they race on a tensor, unless it is declared lock-free", function()
      local script = [[
        local sojourn = require "sojourn"
        local shared = sojourn.tensor.zeros(2)
        if ... then sojourn.parallel.lock_free(shared) end
        sojourn.parallel.run(2, function(worker)
          shared[worker.index] = 1
          repeat until shared[3 - worker.index] == 1
        end)
      ]]
      assert.matches("data race", support.command({ support.file("race.lua", script) }).stderr)
      assert.equal("", support.command({ support.file("race.lua", script), "declared" }).stderr)
    end)
  end

  it("fit a shared network without a lock, in the example", function()
    local outcome = support.command { support.root .. "/examples/parallel.lua" }
    assert.equal(0, outcome.status, outcome.stderr)
    assert.matches("^1600 updates", outcome.stdout)
    assert.near(math.sin(1), tonumber(outcome.stdout:match("gives (%S+)")), 0.25)
  end)
end)
