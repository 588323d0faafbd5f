--- One training shared among MPI ranks. The first rank leads: it alone validates, scores and writes. With one rank
--- each function returns what it was given.
local fail = require "sojourn.core.fail"
local json = require "sojourn.core.json"
local launcher = require "sojourn.parallel.launcher"
local native = require "sojourn.parallel.ranks.native"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local sharing = {}

sharing.rank, sharing.size = launcher.rank, launcher.size
sharing.leads = sharing.rank == 1

--- Fails if there are several ranks and the experiment does not know how to share its work.
---@param declaration table
function sharing.check(declaration)
  if sharing.size > 1 and not declaration.shares_training then
    fail(
      "%s cannot share one training among ranks; under mpirun, `sojourn sweep` gives each rank whole runs",
      declaration.name
    )
  end
end

--- The leader's value, on every rank.
---@generic T
---@param value T plain data
---@return T
function sharing.from_leader(value)
  if sharing.size == 1 then return value end
  return json.decode(native.gather(json.encode { sharing.leads and value or nil })[1])[1]
end

--- The sum of a count over the ranks.
---@param count number
---@return number
function sharing.total(count)
  if sharing.size == 1 then return count end
  local sum = native.all_reduce(count, "sum"):item()
  return math.tointeger(sum) or sum
end

--- The row in which each number is the mean over the ranks that have it.
---@param row table
---@return table
function sharing.mean_row(row)
  if sharing.size == 1 then return row end
  local own, sums, counts = {}, {}, {}
  for name, value in pairs(row) do
    value = tensor.is_tensor(value) and value:numel() == 1 and value:item() or value
    own[name] = math.type(value) and text.exact(value) -- as text, since JSON has no NaN
  end
  for _, encoded in ipairs(native.gather(json.encode(own))) do
    for name, value in pairs(json.decode(encoded)) do
      sums[name], counts[name] = (sums[name] or 0) + text.to_number(value), (counts[name] or 0) + 1
    end
  end
  for name, sum in pairs(sums) do
    sums[name] = sum / counts[name]
  end
  return tables.merge(row, sums)
end

---@param rank integer
---@return string
local function prefix(rank) return ("rank_%d."):format(rank) end

--- The leader's checkpoint, with each other rank's state, and those of its tensors that differ, under "rank_2." and
--- so on. Whatever reads a checkpoint of one rank reads the leader's part of this.
---@param tensors table<string, Tensor>
---@param metadata table<string, string>
---@return table<string, Tensor> tensors
---@return table<string, string> metadata
function sharing.join_states(tensors, metadata)
  if sharing.size == 1 then return tensors, metadata end
  local parts = { ("<s8"):pack(metadata.state) }
  for name, values in pairs(sharing.leads and {} or tensors) do
    parts[#parts + 1] = ("<s8s8s8s8"):pack(name, values.dtype, json.encode(values.shape), values:tobytes())
  end
  local gathered = native.gather(table.concat(parts))
  for rank = 2, sharing.leads and sharing.size or 0 do
    local position
    metadata[prefix(rank) .. "state"], position = ("<s8"):unpack(gathered[rank])
    while position <= #gathered[rank] do
      local name, dtype, shape, bytes
      name, dtype, shape, bytes, position = ("<s8s8s8s8"):unpack(gathered[rank], position)
      local ours, theirs = tensors[name], tensor.frombytes(bytes, json.decode(shape), dtype)
      local same = ours and ours.dtype == dtype and tables.equal(ours.shape, theirs.shape) and ours:tobytes() == bytes
      tensors[prefix(rank) .. name] = not same and theirs or nil
    end
  end
  return tensors, metadata
end

--- A snapshot that restores this rank's part of such a checkpoint.
---@param snapshot store.Snapshot
---@return store.Snapshot
function sharing.own_part(snapshot)
  if sharing.leads then return snapshot end
  local own = prefix(sharing.rank)
  local function restore(_, tensors, metadata)
    local mine = tables.merge(tensors)
    for name, values in pairs(tensors) do
      if name:sub(1, #own) == own then mine[name:sub(#own + 1)] = values end
    end
    snapshot:restore(mine, { state = metadata[own .. "state"] })
  end
  return setmetatable({ restore = restore }, { __index = snapshot })
end

return sharing
