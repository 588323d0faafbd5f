local files = require "sojourn.core.files"
local floors = require "tools.floors"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

describe("the check of the floors", function()
  local TREE = {
    ["modules/core/text.lua"] = "",
    ["modules/system/init.lua"] = 'local text = require "sojourn.core.text"',
    ["modules/tensor/tensor.h"] = "",
    ["modules/envs/init.lua"] = "",
    ["modules/run/init.lua"] = "return sojourn.envs",
    ["envs/queueing/env.lua"] = 'return require("sojourn").envs',
    ["runtime/host/editor.c"] = '\nNATIVE_MODULE("sojourn.host.editor", open)',
  }
  local function faults(path, source) return floors.faults(tables.merge(TREE, { [path] = source })) end

  it("finds a use that points up or sideways, however it is written", function()
    for _, case in ipairs {
      { "modules/core/a.lua", 'local system = require "sojourn.system"', "system" },
      { "modules/core/a.lua", "local function late() return require('sojourn.envs').make end", "envs" },
      { "modules/nn/a.lua", 'local sojourn = require "sojourn"\nreturn sojourn.run.train', "run" },
      { "modules/nn/a.lua", 'return require("sojourn").run', "run" },
      { "modules/nn/a.lua", 'return tables.gather("sojourn", {\n "core.text",\n "run" })', "run" },
      { "modules/run/a.lua", 'local PARTS = { "sojourn.host.editor" }', "runtime" },
      { "modules/envs/a.lua", 'require "sojourn.envs.queueing.env"', "envs/queueing" },
      { "envs/spectrum/a.lua", 'require "sojourn.envs.queueing.env"', "envs/queueing" },
      { "modules/system/a.c", '#include "tensor/tensor.h"', "tensor" },
      { "modules/core/a.c", 'require_module(L, "sojourn.system");', "system" },
    } do
      local found = faults(case[1], case[2])
      assert.equal(1, #found, case[2])
      assert.matches(("but %s is not below"):format(case[3]), found[1], 1, true)
    end
  end)

  it("passes over comments and messages, but not over a new part", function()
    assert.same({}, faults("modules/core/a.lua", '--- require "sojourn.run"\nfail("use sojourn.run") -- sojourn.envs'))
    assert.matches("novel is on no floor", faults("modules/novel/init.lua", "")[1])
  end)
end)

it("the check of defaults refuses one that is malformed or of another type", function()
  local function check(field)
    local folder = support.folder()
    files.make_folder(folder .. "/modules/nn")
    files.write(folder .. "/modules/nn/a.lua", ("---@class a.options\n---@field size? %s\n"):format(field))
    local line = "LUA_PATH_5_4=%s/?.lua sojourn %s/tools/check_sources.lua modules/nn/a.lua"
    return support.shell(line:format(support.quoted(support.root), support.quoted(support.root)), folder)
  end
  for _, field in ipairs { "Count Default: 3.", "boolean Default: false.", "Count By default, all." } do
    assert.equal(0, check(field).status, field)
  end
  for _, field in ipairs {
    "Count Default: 3",
    "Count default: 3.",
    "Count Default 3.",
    "Count Default: 3. More is slower.",
    "Count Default: 1, 2.",
    "Count Default: 0.",
    "string Default: tanh.",
    "string[] Default: { tanh }.",
  } do
    local outcome = check(field)
    assert.equal(1, outcome.status, field)
    assert.matches("^modules/nn/a.lua: a.options: the default of size ", outcome.stderr)
  end
end)

it("the page on the architecture names each module, and only files that exist", function()
  local page = files.read("docs/architecture.md")
  for _, name in ipairs(files.list("modules")) do
    assert(name == "init.lua" or page:find(("| [^|\n]*`%s`[^|\n]* |"):format(name)), name)
  end
  for path in page:gmatch("`(%l+/[%w_./]*)`") do
    assert(files.kind(path) or files.kind("modules/" .. path), path)
  end
end)
