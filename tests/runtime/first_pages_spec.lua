-- The README and the tutorial, followed as a reader would, and the links of the whole manual.
local files = require "sojourn.core.files"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local SMALL = "iterations=2 validation_episodes=4 eval.episodes=8 quiet=true"

--- What is added to a command to make it quick.
local function shortened(command)
  local name = command:match("^sojourn (%l+)")
  if name == "eval" or name == "task" then return command .. " episodes=8" end
  if name ~= "run" and name ~= "sweep" then return command end
  if command:find("%.lua") then return command .. " total_steps=2048 " .. SMALL end
  return command .. (command:find("queueing") and " preset=crisscross_IL " or " ") .. SMALL
end

--- CI itself runs `make setup test`. Of the other targets, this gives the commands that they end with.
local function commands_of_make(line)
  local makefile, commands = files.read("Makefile"), {}
  for target in line:gsub("#.*", ""):gmatch(" (%l+)") do
    local recipe = assert(makefile:match("\n" .. target .. "[: ][^\n]*\n(.-)\n\n"), "no target " .. target)
    commands[#commands + 1] = target == "demo" and assert(recipe:match("sojourn run .*")) or nil
  end
  return commands
end

--- Saves each block of Lua under the name in its first line, runs each command, and looks for each line of a block of
--- text in what the command before it printed. Returns all that was printed.
local function follow(page)
  local folder, printed, block = support.folder(), {}, nil
  for line in files.read(page):gmatch("([^\n]*)\n") do
    if block and line == "```" then
      local name = block.language == "lua" and assert(block[1]:match("^%-%- (%S+%.lua)$"), "a snippet needs a name")
      if name then files.write(folder .. "/" .. name, table.concat(block, "\n")) end
      for _, shown in ipairs(name and {} or block) do
        assert.matches(shown, printed[#printed], 1, true)
      end
      block = nil
    elseif block then
      block[#block + 1] = line
    elseif line:find("^```") then
      block = { language = line:sub(4) }
    elseif line:find("^    %S") then
      for _, command in ipairs(line:find("^    make ") and commands_of_make(line:sub(5)) or { line:sub(5) }) do
        local outcome = support.shell(shortened(command), folder)
        assert.equal(0, outcome.status, command .. "\n" .. outcome.stderr)
        printed[#printed + 1] = outcome.stdout
      end
    end
  end
  return table.concat(printed)
end

describe("the README", function()
  it("can be followed, and has the exact figures that it shows", function()
    local printed = follow("README.md")
    assert.matches("\noptimal +bound [^\n]* 282%.4\n", printed)
    assert.matches("\nbelow_two +baseline [^\n]* 86%.7\n", printed)
    assert.matches("maxpressure.*framed", printed)
  end)
end)

describe("the tutorial", function()
  it(
    "can be followed from an env to a limit, a tree and a sweep",
    function()
      assert.matches("^true\n.*limit of turned_away.*The tree, with.*0%.6.*3 seeds", follow("docs/tutorial.md"))
    end
  )
end)

describe("the manual", function()
  local function anchors_of(page)
    local anchors = {}
    for heading in ("\n" .. files.read(page)):gmatch("\n#+ ([^\n]*)") do
      anchors[heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-")] = true
    end
    return anchors
  end

  it("has no link that leads nowhere, and no page that the README leaves out", function()
    local names = tables.filter(files.list("docs"), function(name) return name:find("%.md$") end)
    local broken = tables.filter(names, function(name) return not files.read("README.md"):find("docs/" .. name) end)
    for _, page in ipairs(tables.join({ "README.md" }, tables.map(names, function(name) return "docs/" .. name end))) do
      for path, anchor in files.read(page):gmatch("%]%(([%w_./]*)#?([%w_-]*)%)") do
        local target = path == "" and page or (page:match("^docs/") or "") .. path
        local is_there = files.kind(target) and (anchor == "" or anchors_of(target)[anchor])
        broken[#broken + 1] = not is_there and ("%s: %s#%s"):format(page, path, anchor) or nil
      end
    end
    assert.same({}, broken)
  end)
end)
