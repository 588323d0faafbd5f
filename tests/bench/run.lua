-- Runs the benchmarks: `sojourn tests/bench/run.lua [NAME ...]`, where NAME_bench.lua is a file in this folder.
package.path = "./?.lua;./?/init.lua;" .. package.path
local files = require "sojourn.core.files"
local support = require "tests.support"

support.executable = files.absolute(arg[-1])
local names = { table.unpack(arg) }
for _, file in ipairs(names[1] and {} or files.list("tests/bench")) do
  names[#names + 1] = file:match("^(.*)_bench%.lua$")
end

local _ <close> = setmetatable({}, { __close = support.clean_up })
io.stdout:setvbuf("line")
for _, name in ipairs(names) do
  print("\n## " .. name .. "\n")
  dofile("tests/bench/" .. name .. "_bench.lua")
end
