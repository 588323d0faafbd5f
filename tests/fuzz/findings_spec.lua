-- Inputs that once showed a fault, each as a change to one of its target's seeds, with the refusal that it now gets.
local fuzz = require "tests.fuzz"
local support = require "tests.support"

-- stylua: ignore
local FINDINGS = {
  run_folder = {
    { seed = 1, '"given": %b{}', '"given": 1', "given must be" },
    { seed = 1, '"metric": %b{}', '"metric": "x"', "metric must be" },
    { seed = 1, '"metric":', '"x":', "choose one with metric=" },
    { seed = 3, "learned,return,[^,]*", "learned,return,1e9e9", 'value must be a number, got "1e9e9"' },
    { seed = 3, ",high,", ",x,", "an interval needs its value, low and high" },
  },
  gps_trace = {
    { seed = 5, "1700000300000", "1e100", "too large to sample" },
    { seed = 5, "1700000000000", "-1e100", "too large to sample" },
  },
  policy = {
    { seed = 1, '"hidden":%b[]', '"hidden":[1000000000]', "more than any tensor" },
    { seed = 2, '"high":%b[]', '"high":true', "high must be" },
  },
}

describe("the fuzzer's findings in", function()
  for name, findings in pairs(FINDINGS) do
    it(name .. " stay mended", function()
      local target = fuzz.load(name, support.folder())
      for _, finding in ipairs(findings) do
        support.fails(finding[3], target.run, (target.seeds[finding.seed]:gsub(finding[1], finding[2], 1)))
      end
    end)
  end
end)
