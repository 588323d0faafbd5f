local sojourn = require "sojourn"
local Snapshot = sojourn.store.Snapshot

describe("a snapshot that an earlier version of a program saved", function()
  local function set_up()
    return { options = { rate = 1 }, pending = true, parts = { { count = 0, act = function() end } } }
  end

  local function restored(later)
    local earlier = set_up()
    local snapshot = Snapshot(earlier)
    earlier.options.rate, earlier.pending, earlier.parts[1].count = 2, nil, 7
    Snapshot(later):restore(snapshot:capture())
    return later
  end

  it("leaves the fields that were added since, and still removes those that it had removed", function()
    local later = set_up()
    later.options.decay, later.options.clips, later.history = 0.5, false, { 1 }
    restored(later)
    assert.same({ { rate = 2, decay = 0.5, clips = false }, { 1 } }, { later.options, later.history })
    assert.is_nil(later.pending)
  end)

  it("finds an object to which an added field gives a shorter path", function()
    local later = set_up()
    later.first = later.parts[1]
    restored(later)
    assert.equal(later.parts[1], later.first)
    assert.equal(7, later.first.count)
  end)
end)

describe("a snapshot's route to a function", function()
  it("is refused if it leads to another, or to one that is not the user's", function()
    local support = require "tests.support"
    local Routed = sojourn.envs.define { name = "routed" }
    function Routed.first() return os.exit end
    function Routed.second() end
    local state = {}
    local snapshot = Snapshot(state)
    state.handler = Routed.first
    local tensors, metadata = snapshot:capture()
    local function restored(route)
      local fresh, text = {}, metadata.state:gsub('"first"', route)
      Snapshot(fresh):restore(tensors, { state = text })
      return fresh.handler
    end
    assert.equal(Routed.first, restored '"first"')
    support.fails("is not there after setup", restored, '"second"')
    support.fails("is not there after setup", restored, '"first","_ENV","os","exit"')
  end)
end)
