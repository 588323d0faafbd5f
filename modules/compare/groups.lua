--- Which runs belong together, and what each group is called.
local fail = require "sojourn.core.fail"
local files = require "sojourn.core.files"
local page = require "sojourn.report.page"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local types = require "sojourn.core.types"

local groups = {}

--- Runs that differ in these alone are samples of one thing.
local INCIDENTAL =
  { seed = true, ["eval.seed"] = true, ["eval.export_episodes"] = true, checkpoint_every = true, config = true }

--- These bring other options with them.
local LEADING = { "experiment", "env", "preset", "recipe" }

--- The keys whose values are not the same in all the tables, sorted.
---@param settings table[]
---@return string[]
function groups.differing(settings)
  local differs, first = {}, settings[1] or {}
  for _, options in ipairs(settings) do
    for _, side in ipairs { options, first } do
      for key in pairs(side) do
        if options[key] ~= first[key] and not tables.equal(options[key], first[key]) then differs[key] = true end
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

--- Runs that each started from their own seed's weights are samples of one thing, and so get one value for `weights`.
---@param runs compare.Record[]
local function join_weights(runs)
  local warm = tables.filter(runs, function(record) return record.options.weights end)
  local seeds = #partition(warm, { "seed" })
  if seeds > 1 and #partition(warm, { "weights" }) == seeds and #partition(warm, { "seed", "weights" }) == seeds then
    for _, record in ipairs(warm) do
      record.options.weights = "each seed's own"
    end
  end
end

--- The options that name the groups: each that differs and that the user gave to any run, and as many of the others
--- as it takes to tell the runs apart. A preset or a recipe brings many, which would crowd the table.
---@param runs compare.Record[]
---@return string[]
function groups.keys_of(runs)
  local started = tables.filter(runs, function(record) return record.options.experiment end)
  number_versions(started)
  join_weights(started)
  local given = { experiment = true, weights = true, file_version = true }
  for _, record in ipairs(runs) do
    given = tables.merge(given, record.given)
  end
  local differing = tables.filter(
    tables.join(LEADING, groups.differing(tables.pluck(started, "options"))),
    function(key) return not INCIDENTAL[key] end
  )
  local sample, keys = tables.pluck(partition(started, differing), 1), {}
  for _, key in ipairs(differing) do
    if given[key] ~= nil and not tables.find(keys, key) and partition(sample, { key })[2] then keys[#keys + 1] = key end
  end
  for _, key in ipairs(differing) do
    if #partition(sample, tables.join(keys, { key })) > #partition(sample, keys) then keys[#keys + 1] = key end
  end
  return keys
end

--- The options that differ and are not among `keys`, but for the seed and for where the options came from.
---@param runs compare.Record[]
---@param keys string[]
---@return string[]
function groups.other_differences(runs, keys)
  local started = tables.filter(runs, function(record) return record.options.experiment end)
  return tables.filter(
    groups.differing(tables.pluck(started, "options")),
    function(key) return key ~= "seed" and key ~= "config" and not tables.find(keys, key) end
  )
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
