--- An env whose episodes are recorded inputs: its options, and which of the inputs each purpose plays.
local declarations = require "sojourn.core.options"
local fail = require "sojourn.core.fail"
local random = require "sojourn.random"
local recordings = require "sojourn.envs.recordings"
local remarks = require "sojourn.core.remarks"
local shape = require "sojourn.csv.shape"
local tables = require "sojourn.core.tables"

local resolve = declarations.checker(...)

local recorded = {}

--- How an env takes a set of recorded inputs, of which `self:input()` gives the episode's own.
---@public
---@class envs.Recorded.options
---@field option string The name of the option that gives them: a folder with a file for each, one table with a column
--- that tells them apart, or from Lua a list.
---@field help? string What one of them holds. Default: "recorded inputs".
---@field columns? csv.Column[] Those to read, by default all. An input has a list of values for each. A file that
--- starts with a row of as many numbers has no header, and these columns in order.
---@field by? string The column that tells the inputs of one table apart. Default: "input".
---@field check? fun(input: table): string?, integer? Returns what is wrong with an input, if anything, and in which
--- row.
---@field read? fun(path: string): any Reads a file that is no table, in place of `columns` and `check`.
---@field optional? boolean Whether the env can do without them.

--- The inputs that an env plays, one in each episode.
---@public
---@class envs.Inputs
---@field names string[] The name of each.
---@field data any[] What each holds.
---@field description string Where they come from, for the reader of the results.
---@field warning? string Why a test on them is not a fair one.

--- The options that say how the inputs are divided. Scoring may not change them, or it might test on what was learned.
recorded.DIVIDING = { "validation_share", "test_share", "split" }

--- The inputs of each env that has some, by its options, which all its copies share.
---@type table<table, envs.Inputs>
recorded.by_options = setmetatable({}, { __mode = "k" })

local COLUMN = declarations.annotated("sojourn.csv.reading", "csv.Column")

--- The name of the option that gives the test's inputs apart from the others.
---@param declared envs.Recorded.options
---@return string
function recorded.test_option(declared) return "test_" .. declared.option end

--- Checks an env's field `recorded`, and adds the options that come with it.
---@param declaration table
---@param place string
function recorded.declare(declaration, place)
  local declared = resolve("envs.Recorded", declaration.recorded, place .. ": recorded")
  declared.columns = declared.columns
    and tables.map(
      declared.columns,
      function(column) return declarations.resolve(COLUMN, column, place .. ": a recorded column") end
    )
  local help = declared.help:gsub("%.$", "")
  local added = declarations.declare({
    { declared.option, nil, "Path|table[]", help .. ". Give a folder of files, or one table." },
    {
      recorded.test_option(declared),
      nil,
      "Path|table[]",
      ("Inputs for the test alone. With them, none of %s is kept back for the test."):format(declared.option),
    },
    {
      "validation_share",
      0.1,
      "Fraction",
      "The share of the inputs that is kept for validation. With 0, validation plays those of training.",
    },
    { "test_share", 0.2, "Fraction", "The share of the inputs that is kept for the test, unless that has its own." },
    {
      "split",
      "shuffled",
      { "shuffled", "in_order" },
      "How the inputs are divided. With in_order, training gets the first and the test the last.",
    },
    {
      "input_part",
      nil,
      { "training", "validation", "test", "whole" },
      "Which part of the inputs is played. By default it is the one that goes with the purpose.",
    },
    table.unpack(declared.read and {} or { shape.options("file_format") }),
  }, place)
  for _, option in ipairs(added) do
    if declarations.find(declaration.schema, option.name) then
      fail("%s: recorded inputs come with the option %s; pick another name", place, option.name)
    end
  end
  declaration.recorded, declaration.schema = declared, tables.join(declaration.schema, added)
  declaration.scoring.without_learning = declaration.scoring.without_learning
    or function(options) -- with nothing learned from them, none need to be held out
      local is_divided = options[declared.option] and not options[recorded.test_option(declared)]
      return { input_part = is_divided and not options.input_part and "whole" or nil }
    end
end

--- Divides inputs in the same way for every seed, so that runs can be compared.
---@param all envs.Recording[]
---@param options table
---@param test_share number
---@return table<string, envs.Recording[]>
local function divide(all, options, test_share)
  local function count_for(share) return share > 0 and math.max(1, math.floor(#all * share + 1e-9)) or 0 end
  local test, validation = count_for(test_share), count_for(options.validation_share)
  local order, parts = random.new(1, "recorded"):permutation(#all):totable(), { whole = all }
  parts.training, parts.validation, parts.test = {}, {}, {}
  for index, recording in ipairs(all) do
    local from_end = #all - (options.split == "shuffled" and order[index] or index)
    local part = from_end < test and "test" or from_end < test + validation and "validation" or "training"
    table.insert(parts[part], recording)
  end
  if validation == 0 then parts.validation = parts.training end
  return parts
end

--- How many of some inputs are copies of others.
---@param some envs.Recording[]
---@param others envs.Recording[]
---@return integer
local function count_shared(some, others)
  local known = {}
  for _, recording in ipairs(others) do
    known[recording.identity] = true
  end
  return #tables.filter(some, function(recording) return known[recording.identity] end)
end

---@param source string|table
---@return string
local function name_of(source) return type(source) == "string" and source or "the list" end

---@param played envs.Recording[]
---@param description string
---@param warning? string
---@return envs.Inputs
local function inputs_of(played, description, warning)
  local inputs = { names = tables.pluck(played, "name"), data = tables.pluck(played, "data") }
  return setmetatable(tables.merge(inputs, { description = description, warning = warning }), { __constant = true })
end

--- The inputs of a test that has its own.
---@param declaration table
---@param options table
---@return envs.Inputs
local function given_apart(declaration, options)
  local source, own = options[declaration.recorded.option], options[recorded.test_option(declaration.recorded)]
  local played = recordings.of(own, declaration, options)
  local is_comparable = type(source) == "string" or source == own
  local shared = is_comparable and count_shared(played, recordings.of(source, declaration, options)) or 0
  local warning = "Warning: %d of the %d test inputs are also in %s, so training and tuning may have seen them."
  return inputs_of(
    played,
    ("The test plays each of the %d inputs of %s once."):format(#played, name_of(own)),
    shared > 0 and warning:format(shared, #played, name_of(source)) or nil
  )
end

--- The inputs that an env with these options plays, unless it has none.
---@param declaration table
---@param options table
---@return envs.Inputs?
function recorded.inputs_for(declaration, options)
  local declared = declaration.recorded
  local source, is_apart = options[declared.option], options[recorded.test_option(declared)] ~= nil
  local part = options.input_part or options.purpose
  if is_apart and part == "test" then return given_apart(declaration, options) end
  if not source then
    if not declared.optional then
      fail("%s needs the option %s: %s", declaration.name, declared.option, declared.help)
    end
    if not is_apart then shape.refuse_unused(options, declared.option) end
    if options.input_part then remarks.add("input_part changes nothing without %s.", declared.option) end
    return nil
  end
  local all = recordings.of(source, declaration, options)
  local parts = divide(all, options, is_apart and 0 or options.test_share)
  if not parts[part][1] then
    local format = "%s has %d input%s, which leaves none for %s; see validation_share, test_share and %s"
    fail(format, name_of(source), #all, all[2] and "s" or "", part, recorded.test_option(declared))
  end
  if part ~= "test" then
    local format = "The test plays each of %d inputs of %s once, by input_part=%s; the rules are tuned on them too."
    return inputs_of(parts[part], format:format(#parts[part], name_of(source), part))
  end
  local format =
    "Of the %d inputs of %s, %d are for training and %d for validation, and the test plays the other %d once."
  local validation = options.validation_share > 0 and #parts.validation or 0
  local shared = count_shared(parts.test, parts.training)
  return inputs_of(
    parts.test,
    format:format(#all, name_of(source), #parts.training, validation, #parts.test),
    shared > 0 and ("Warning: %d of the test inputs are copies of training inputs."):format(shared) or nil
  )
end

return recorded
