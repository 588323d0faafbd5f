--- Small helpers for tables.
local tables = {}

--- An order for keys of any types.
---@param a any
---@param b any
---@return boolean
function tables.comes_before(a, b)
  local kind = type(a)
  if kind ~= type(b) then return kind < type(b) end
  if kind == "number" or kind == "string" then return a < b end
  return tostring(a) < tostring(b)
end

--- Keys in an order that is the same in every process, which `pairs` is not.
---@param map table
---@return any[]
function tables.sorted_keys(map)
  local keys, in_order = {}, true
  for key in pairs(map) do
    in_order = in_order and (#keys == 0 or tables.comes_before(keys[#keys], key))
    keys[#keys + 1] = key
  end
  if not in_order then table.sort(keys, tables.comes_before) end
  return keys
end

--- A new table with the entries of all the given ones. Later ones win, and nils are skipped.
---@param ... table?
---@return table
function tables.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for key, value in pairs(select(i, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

--- A public module, from the files that each hold a part of it.
---@param module string
---@param parts string[]
---@return any
function tables.gather(module, parts)
  return tables.merge(table.unpack(tables.map(parts, function(part) return (require(module .. "." .. part)) end)))
end

--- A new list with the items of all the given ones.
---@param ... any[]
---@return any[]
function tables.join(...)
  local joined = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

---@param list any[]
---@param transform fun(item: any, index: integer): any
---@return any[]
function tables.map(list, transform)
  local results = {}
  for index, item in ipairs(list) do
    results[index] = transform(item, index)
  end
  return results
end

--- As `map`, for a table with any keys.
---@param map table
---@param transform fun(value: any): any
---@return table
function tables.map_values(map, transform)
  local results = {}
  for key, value in pairs(map) do
    results[key] = transform(value)
  end
  return results
end

--- Each item once, sorted.
---@param list any[]
---@return any[]
function tables.distinct(list)
  local found = {}
  for _, item in ipairs(list) do
    found[item] = true
  end
  return tables.sorted_keys(found)
end

---@param list any[]
---@param wanted fun(item: any): any
---@return any[]
function tables.filter(list, wanted)
  local kept = {}
  for _, item in ipairs(list) do
    if wanted(item) then kept[#kept + 1] = item end
  end
  return kept
end

--- The field `key` of each item.
---@param list table[]
---@param key any
---@return any[]
function tables.pluck(list, key)
  return tables.map(list, function(item) return item[key] end)
end

---@param list any[]
---@param wanted any
---@return integer? index
function tables.find(list, wanted)
  for index, item in ipairs(list) do
    if item == wanted then return index end
  end
end

--- Whether a value is a plain table with the keys 1 to n and no others.
---@param value any
---@return boolean
function tables.is_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in next, value do
    count = count + 1
    if rawget(value, count) == nil then return false end
  end
  return true
end

--- Compares by contents.
---@param a any
---@param b any
---@return boolean
function tables.equal(a, b)
  if a == b or type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do
    if not tables.equal(value, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

return tables
