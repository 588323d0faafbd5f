-- A line at the prompt, which is completed and compiled but never run.
local completion = require "sojourn.cli.prompt.completion"
local locals = require "sojourn.cli.prompt.locals"

locals.set("sojourn", require "sojourn")

return {
  seeds = {
    'local a <const>, b = 1, "x" -- two\nsojourn.tensor.ze',
    'sojourn.envs.make("cartpole", { cop',
    "local function f() return [[a]] end; sojourn.nn.Linear { inputs = 2, o",
    'require "sojourn.r',
  },
  run = function(bytes)
    completion.complete(bytes, 80)
    locals.compile(bytes, "=prompt")
  end,
}
