-- Runs the tests with busted, inside the host: `sojourn tests/run.lua [FOLDER or FILE ...]`.
package.path = "./?.lua;./?/init.lua;" .. package.path
local support = require "tests.support"

support.executable = require("sojourn.core.files").absolute(arg[-1])
local places = arg[1] and { table.unpack(arg) } or { "tests" }
arg =
  { [0] = arg[0], "--output=tests/support/output.lua", "--no-auto-insulate", "--pattern=_spec", table.unpack(places) }
require "busted.runner" { standalone = false }
