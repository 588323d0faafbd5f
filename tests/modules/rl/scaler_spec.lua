local sojourn = require "sojourn"
local support = require "tests.support"
local rl, tensor = sojourn.rl, sojourn.tensor

describe("a fitted scaler", function()
  local samples = (sojourn.random.new(1):normal { 500, 3 } * 2):exp()

  it("gives the same in any units", function()
    local converted = samples * tensor.new { 1e6, 1, 1e-2 }
    support.near(rl.fit_scaler(samples)(samples), rl.fit_scaler(converted)(converted), 1e-3)
  end)

  it("standardises the logarithms of a heavy tail", function()
    local logarithms = rl.fit_scaler(samples)(samples):narrow(2, 4, 3)
    support.near({ 0, 0, 0 }, logarithms:mean(1), 1e-3)
    support.near({ 1, 1, 1 }, logarithms:square():mean(1), 1e-2)
  end)

  it("marks the category, and none for one that it has not seen", function()
    local scaler = rl.fit_scaler(tensor.new { { 0.5, 3 }, { 0.7, 5 } }, { categorical = { 2 } })
    assert.same({ { 0, 1, 0 }, { 0, 0, 0 } }, scaler({ { 0, 4 }, { 0, 6 } }):narrow(2, 5, 3):totable())
    support.fails("observation 1 is not always whole", rl.fit_scaler, samples, { categorical = { 1 } })
  end)

  it("by feature treats every row alike, however many there are", function()
    local scaler = rl.fit_scaler(samples:reshape(100, 5, 3), { by_feature = true })
    local seven = samples:narrow(1, 1, 7)
    support.near(scaler(seven:unsqueeze(2)):squeeze(2), scaler(seven:unsqueeze(1))[1], 1e-6)
  end)
end)
