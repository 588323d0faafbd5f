--- Which runs belong together, and what each group is called.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local page = require "sojourn.report.page"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local groups = {}

--- Runs that differ in these alone are samples of one thing.
local INCIDENTAL = { seed = true, ["eval.seed"] = true, checkpoint_every = true, weights = true }

--- The keys whose values are not the same in all the tables, sorted.
---@param settings table[]
---@return string[]
function groups.differing(settings)
  local differs, first = {}, settings[1] or {}
  for _, options in ipairs(settings) do
    for _, side in ipairs { options, first } do
      for key in pairs(side) do
        differs[key] = differs[key] or not tables.equal(options[key], first[key]) or nil
      end
    end
  end
  return tables.sorted_keys(differs)
end

--- "hidden=[64,64] lr=0.001"
---@param options table
---@param keys string[]
---@return string
function groups.name_of(options, keys)
  local present = tables.filter(keys, function(key) return options[key] ~= nil end)
  local words = tables.map(present, function(key) return key .. "=" .. page.spelled(options[key]) end)
  return words[1] and table.concat(words, " ") or keys[1] and "no " .. table.concat(keys, ", ") or "all"
end

---@param runs compare.Record[]
---@param keys string[]
---@return compare.Record[][]
local function partition(runs, keys)
  local parts, by_values = {}, {}
  for _, record in ipairs(runs) do
    local values = table.concat(tables.map(keys, function(key) return page.spelled(record.options[key]) end), "\0")
    if not by_values[values] then
      by_values[values] = {}
      parts[#parts + 1] = by_values[values]
    end
    table.insert(by_values[values], record)
  end
  return parts
end

--- Gives each run the option `file_version`, which counts the different contents that its scripts and inputs have had.
---@param runs compare.Record[]
local function number_versions(runs)
  local versions = {}
  for _, record in ipairs(runs) do
    local paths, digests = table.concat(tables.sorted_keys(record.digests), "\0"), page.spelled(record.digests)
    versions[paths] = versions[paths] or {}
    if not tables.find(versions[paths], digests) then table.insert(versions[paths], digests) end
    record.options.file_version = tables.find(versions[paths], digests)
  end
end

--- Few options that tell the runs apart as well as all do. Those that the user gave come first, since a preset or a
--- recipe brings many others with it.
---@param runs compare.Record[]
---@return string[]
function groups.keys_of(runs)
  local started = tables.filter(runs, function(record) return record.options.experiment end)
  number_versions(started)
  local differing, given, keys, count = groups.differing(tables.pluck(started, "options")), {}, {}, 1
  for _, record in ipairs(runs) do
    given = tables.merge(given, record.given)
  end
  local function rank(key)
    local leading = tables.find({ "experiment", "env", "preset", "recipe" }, key)
    return leading and (given[key] ~= nil or leading == 1) and leading or given[key] ~= nil and 5 or leading and 6 or 7
  end
  table.sort(differing, function(a, b) return rank(a) < rank(b) or rank(a) == rank(b) and a < b end)
  local sample = tables.pluck(partition(started, differing), 1)
  for _, key in ipairs(tables.filter(differing, function(name) return not INCIDENTAL[name] end)) do
    local finer = #partition(sample, tables.join(keys, { key }))
    local chosen = #partition(tables.filter(sample, function(record) return record.given[key] ~= nil end), { key }) > 1
    if finer > count or chosen then
      keys[#keys + 1], count = key, finer
    end
  end
  return keys
end

--- The runs in groups, each with the `name` and the `options` that set it apart.
---@param runs compare.Record[]
---@param keys string[]
---@return run.Group[]
function groups.of(runs, keys)
  return tables.map(partition(runs, keys), function(members, order)
    local options = {}
    for _, key in ipairs(keys) do
      options[key] = members[1].options[key]
    end
    return { name = groups.name_of(options, keys), options = options, runs = members, order = order }
  end)
end

--- Whether a value is what some text stands for: 0.001 for "1e-3", or a file for any path to it.
---@param value any
---@param wanted any
---@return boolean
local function is_named(value, wanted)
  if type(wanted) ~= "string" or value == nil then return tables.equal(value, wanted) end
  return page.spelled(value) == wanted
    or tables.equal(value, types.get("any").parse(wanted))
    or files.kind(wanted) ~= nil and value == files.absolute(wanted)
end

--- Whether options agree with `{ lr = 1e-3 }`, with "lr=1e-3,gamma=0.9", or with a bare value such as "tanh".
---@param options table
---@param reference string|table
---@param keys string[] those that a bare value may belong to
---@return boolean
local function agrees(options, reference, keys)
  if type(reference) == "table" then
    return not tables.filter(
      tables.sorted_keys(reference),
      function(key) return not is_named(options[key], reference[key]) end
    )[1]
  end
  for _, term in ipairs(text.split_at_commas((reference:gsub(" +([%a_][%w_.]*=)", ",%1")))) do
    local key, wanted = term:match("^([%a_][%w_.]*)=(.*)$")
    local function holds(name) return is_named(options[name], wanted or term) end
    if not tables.filter(key and { key } or keys, holds)[1] then return false end
  end
  return true
end

--- The one group that `reference=` names: by its options, or by the folder of one of its runs.
---@param found run.Group[]
---@param reference string|table
---@return run.Group
function groups.named(found, reference)
  local folder = type(reference) == "string" and files.kind(reference) == "folder" and files.absolute(reference) .. "/"
  local function is_inside(record)
    return files.kind(record.path) and (files.absolute(record.path) .. "/"):sub(1, #folder) == folder
  end
  local matches = tables.filter(
    found,
    function(group)
      return group.name == reference or agrees(group.runs[1].options, reference, tables.sorted_keys(group.options))
    end
  )
  if folder and not matches[1] then
    matches = tables.filter(found, function(group) return tables.filter(group.runs, is_inside)[1] end)
  end
  if #matches ~= 1 then
    local names = table.move(tables.pluck(matches[1] and matches or found, "name"), 1, 8, 1, {})
    fail(
      "reference must name one group, and %s names %d; choose among: %s",
      text.show(page.spelled(reference)),
      #matches,
      table.concat(names, "; ")
    )
  end
  return matches[1]
end

--- Fails, before a sweep has run, unless `reference` will name one of its groups.
---@param reference? string|table
---@param planned table[] the options of each run
function groups.check_reference(reference, planned)
  if not reference then return end
  local keys = tables.filter(groups.differing(planned), function(key) return key ~= "seed" and key ~= "eval.seed" end)
  local runs = tables.map(planned, function(options) return { options = options, path = "" } end)
  groups.named(groups.of(runs, keys), reference)
end

return groups
