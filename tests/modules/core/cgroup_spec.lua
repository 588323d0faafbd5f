local files = require "sojourn.core.files"
local support = require "tests.support"

describe("the limits of cgroups", function()
  local program = support.folder() .. "/limits"

  setup(function()
    local sources = "tests/modules/core/print_cgroup_limits.c modules/core/cgroup.c"
    local outcome = support.shell(("cc -D_GNU_SOURCE -Imodules -o %s %s -lm"):format(program, sources), support.root)
    assert.equal(0, outcome.status, outcome.stderr)
  end)

  local function limits(membership, settings)
    local root = support.folder()
    files.make_folder(root .. "/proc/self")
    files.write(root .. "/proc/self/cgroup", membership)
    for name, value in pairs(settings) do
      local path = root .. "/sys/fs/cgroup/" .. name
      files.make_folder((files.split(path)))
      files.write(path, value .. "\n")
    end
    return support.shell(program .. " " .. root).stdout
  end

  it("are the tightest on the way up from the process's own group", function()
    local settings = {
      ["slurm/cpu.max"] = "800000 100000",
      ["slurm/job:7/cpu.max"] = "150000 100000",
      ["slurm/job:7/step/cpu.max"] = "max 100000",
      ["slurm/memory.max"] = 4000,
      ["slurm/job:7/memory.max"] = "max",
      ["slurm/job:7/step/memory.max"] = 9000,
      ["slurm/other/memory.max"] = 1,
    }
    assert.equal("1.5 4000", limits("0::/slurm/job:7/step\n", settings))
  end)

  it("are read in version 1, where each controller has its own tree", function()
    local settings = {
      ["cpu,cpuacct/cpu.cfs_quota_us"] = -1,
      ["cpu,cpuacct/cpu.cfs_period_us"] = 100000,
      ["cpu,cpuacct/a/cpu.cfs_quota_us"] = 150000,
      ["cpu,cpuacct/a/cpu.cfs_period_us"] = 50000,
      ["memory/memory.limit_in_bytes"] = "9223372036854771712",
      ["memory/a/memory.limit_in_bytes"] = 1,
      ["memory/b/memory.limit_in_bytes"] = 5000,
    }
    assert.equal("3 5000", limits("5:memory:/b\n4:cpu,cpuacct:/a\n1:name=systemd:/a\n0::/\n", settings))
  end)

  it("are those at the top in a container, which sees no more", function()
    assert.equal("2 inf", limits("0::/\n", { ["cpu.max"] = "200000 100000", ["memory.max"] = "max" }))
    assert.equal("inf 700", limits("4:memory:/docker/abc\n", { ["memory/memory.limit_in_bytes"] = 700 }))
    assert.equal("inf inf", limits("nonsense", {}))
  end)
end)
