-- The run folders that are kept as fixtures of each format.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local stored = {}

local function folders_in(parent)
  local paths = tables.map(files.list(parent), function(name) return parent .. "/" .. name end)
  return tables.filter(paths, function(path) return files.kind(path) == "folder" end)
end

function stored.list() return tables.join(table.unpack(tables.map(folders_in(support.fixture("runs")), folders_in))) end

function stored.copy(path)
  local copy = support.folder() .. "/run"
  assert(os.execute(("cp -r %s %s"):format(support.quoted(path), support.quoted(copy))))
  return copy
end

local function rounded(number) return tonumber(("%.6g"):format(number)) end

local function scores_of(run)
  local scores = {}
  for _, row in ipairs(run:results()) do
    scores[row.policy .. " " .. row.metric] = row.value and rounded(row.value)
  end
  return scores
end

--- The sum and the sum of squares of each matrix of a policy. A bias may have no gradient but rounding errors, which
--- Adam magnifies, and which differ between CPUs.
local function moments_of(tensors)
  local moments = {}
  for name, values in pairs(tensors) do
    local doubles = sojourn.tensor.new(values:detach(), "float64")
    if #values.shape > 1 then
      moments[name .. " sum"] = rounded(doubles:sum():item())
      moments[name .. " squares"] = rounded((doubles * doubles):sum():item())
    end
  end
  return moments
end

--- Opens, evaluates, exports and resumes a run. Returns the figures that each gave, by name.
function stored.use(path)
  local run, figures = sojourn.run, {}
  figures.opened = scores_of(run.open(path))
  figures.evaluated = scores_of(run.evaluate(path, { quiet = true, threads = 1 }))
  figures.exported = moments_of((sojourn.store.load(run.export(path, { out = path .. "/policy.safetensors" }))))
  assert(files.read(run.export(path, { out = path .. "/policy.c" })):find("policy_act"))
  local resumed = run.resume(path, { quiet = true, threads = 1 })
  figures.resumed, figures.trained = scores_of(resumed), moments_of((resumed:policy("latest"):state_dict()))
  return figures
end

return stored
