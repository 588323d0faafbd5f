--- One episode's positions and draws as a CSV file, with a row for each slot.
local cached = require "sojourn.csv.cache"
local fail = require "sojourn.core.fail"
local shape = require "sojourn.csv.shape"
local sheet = require "sojourn.csv.sheet"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"

local system_info = {}

--- In the order of a record's columns. The workloads `w1`, `w2` and so on follow.
local DRAWS = { "x", "y", "data_mb", "cycles_g", "image_mb", "move_coef" }

local COLUMNS = {
  { name = "t", aliases = { "slot" }, type = "Natural" },
  { name = "x", type = "number" },
  { name = "y", type = "number" },
  { name = "data_mb", type = "NonNegative" },
  { name = "cycles_g", type = "NonNegative" },
  { name = "image_mb", type = "NonNegative" },
  { name = "move_coef", type = "NonNegative" },
  { name = "action", type = "Natural", optional = true },
  { pattern = "^w%d+$", type = "NonNegative" },
}

---@param servers integer
---@return string[]
local function workload_names(servers)
  return tables.map(tensor.range(1, servers):totable(), function(server) return "w" .. server end)
end

---@param path string
---@param present string[]
---@param workloads string[]
local function check_workloads(path, present, workloads)
  local found = tables.filter(present, function(name) return name:find("^w%d+$") end)
  if tables.find(found, "w0") then fail("%s has a column w0; slots, actions and the w columns count from 1", path) end
  if #found ~= #workloads then
    fail("%s has %d w columns, and cols times rows is %d; set cols and rows to fit it", path, #found, #workloads)
  end
end

---@class migration.Replay
---@field record Tensor [slots, draws + servers]
---@field actions? Tensor [slots]
---@field means migration.Means over the file

---@param path string
---@param settings table `servers`, and the options of a shape
---@return migration.Replay
local function read(path, settings)
  local opened <close>, servers = sheet.open_input(path, settings, COLUMNS), settings.servers
  local workloads = workload_names(servers)
  opened:remark()
  check_workloads(path, tables.pluck(opened.columns, "name"), workloads)

  local names, slots, actions = tables.join(DRAWS, workloads), {}, {}
  for row in opened.rows do
    local file, slot = opened.records, #slots + 1
    if row.t ~= slot then file:refuse("t must count the rows from 1, so expected %d, got %d", slot, row.t) end
    if (row.x - row.x) + (row.y - row.y) ~= 0 then
      file:refuse("x and y must be finite, got %s and %s", row.x, row.y)
    end
    if (row.action or actions[1]) and not (row.action and row.action >= 1 and row.action <= servers) then
      file:refuse("action must be from 1 to %d, got %s", servers, row.action or "nothing")
    end
    if row.action and #actions < #slots then file:refuse("it has an action, and the rows before it have none") end
    local function cell(name) return row[name] or fail("%s: expected a column named %s", path, name) end
    slots[slot] = tensor.new(tables.map(names, cell), "float64")
    actions[#actions + 1] = row.action
  end
  if #slots == 0 then fail("%s has no rows; expected one for each slot", path) end
  local record = tensor.stack(slots)
  local means = record:mean(1)
  return setmetatable({
    record = record,
    actions = actions[1] and tensor.new(actions, "int64"),
    means = {
      image_mb = means[tables.find(DRAWS, "image_mb")],
      move_coef = means[tables.find(DRAWS, "move_coef")],
      workloads = means:narrow(1, #DRAWS + 1, servers),
    },
  }, { __constant = true })
end

---@param options table the env's
---@param servers integer
---@return migration.Replay
function system_info.read(options, servers)
  return cached(read, options.system_info, tables.merge(shape.of(options), { servers = servers }))
end

--- A record as the rows of such a file.
---@param record Tensor [slots, draws + servers]
---@return table[] rows
---@return string[] columns
function system_info.rows(record)
  local workloads = workload_names(record:size(2) - #DRAWS)
  local names = tables.join(DRAWS, workloads)
  local rows = tables.map(record:totable(), function(values, slot)
    local row = { t = slot }
    for index, name in ipairs(names) do
      row[name] = values[index]
    end
    return row
  end)
  return rows, tables.join({ "t" }, DRAWS, { "action" }, workloads)
end

return system_info
