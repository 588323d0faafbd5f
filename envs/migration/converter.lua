--- From a GPS log to traces: evenly sampled stretches of a vehicle's driving, in metres on the map.
local fail = require "sojourn.core.fail"
local sample = require "sojourn.envs.migration.sampling"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

local converter = {}

local EQUATOR_RADIUS, ECCENTRICITY_SQUARED = 6378137, 0.00669437999014 -- WGS 84
local STEPS_ACROSS, SAMPLES_TO_JUDGE_BY = 16, 20000

--- The metres that one unit of a log's east and of its north make, near a point.
---@param kind "degrees"|"metres"
---@param north number
---@return Tensor
local function scale_at(kind, north)
  if kind == "metres" then return tensor.ones(2, "float64") end
  local latitude = math.rad(north)
  local flattening = 1 - ECCENTRICITY_SQUARED * math.sin(latitude) ^ 2
  local radii = { math.cos(latitude) / flattening ^ 0.5, (1 - ECCENTRICITY_SQUARED) / flattening ^ 1.5 }
  return tensor.new(radii, "float64") * (EQUATOR_RADIUS * math.pi / 180)
end

--- Positions as metres east and north of an origin.
---@param positions Tensor [count, 2]: east and north
---@param kind "degrees"|"metres"
---@param origin Tensor [2]
---@return Tensor
function converter.project(positions, kind, origin)
  local offsets = positions - origin
  if kind == "degrees" then offsets = offsets - (offsets / 360):round() * 360 end -- across the date line
  return offsets * scale_at(kind, origin[2])
end

---@param positions Tensor [count, 2], in metres
---@param size Tensor the map's width and height
---@return number
local function share_inside(positions, size)
  return (positions:ge(0) & positions:lt(size)):all(2):sum():item() / #positions
end

--- The corner at which the map covers most samples, of those that keep the median position on it. A tie goes to the
--- one that is nearest to centred. Positions in metres that are on the map as they stand stay where they are.
---@param windows Tensor[]
---@param kind "degrees"|"metres"
---@param size Tensor
---@return Tensor
local function find_corner(windows, kind, size)
  local all = tensor.cat(windows)
  local samples = all:index_select(1, tensor.range(1, #all, math.ceil(#all / SAMPLES_TO_JUDGE_BY)))
  if kind == "metres" and (all:ge(0) & all:le(size)):all():item() then return tensor.zeros(2, "float64") end
  local median = samples:transpose():sort():select(2, (#samples + 1) // 2)
  local around = converter.project(samples, kind, median)

  local best, most = nil, -math.huge
  for across = 1, STEPS_ACROSS - 1 do
    for up = 1, STEPS_ACROSS - 1 do
      local place = tensor.new({ across, up }, "float64") / STEPS_ACROSS
      local merit = share_inside(around + place * size, size) - 1e-6 * (place - 0.5):norm():item()
      if merit > most then
        best, most = place, merit
      end
    end
  end
  -- Rounded, so that the corner that is reported gives the same traces when it is passed back.
  local precision = kind == "degrees" and 1e5 or 1
  return ((median - best * size / scale_at(kind, median[2])) * precision):round() / precision
end

--- Users give a latitude first, and x first.
---@param corner number[]
---@param kind "degrees"|"metres"
---@return number[]
local function reordered(corner, kind) return kind == "degrees" and { corner[2], corner[1] } or corner end

--- The traces of a log, in the order of its vehicles and of time.
---@param path string
---@param settings table `period`, `max_gap`, `samples`, `min_inside`, `min_path`, `width`, `height`, and maybe `corner`
---@return Tensor[] traces each [samples, 2]
---@return number[] corner as the option takes it
function converter.convert(path, settings)
  local windows, kind = sample(path, settings)
  local corner = settings.corner
  local limit = kind == "degrees" and 90 or math.huge
  if corner and not (#corner == 2 and math.abs(corner[1]) < limit and math.abs(corner[2]) < math.huge) then
    fail("migration: corner must be %s, got %s", kind == "degrees" and "[lat,lon]" or "[x,y]", text.show(corner))
  end

  local size = tensor.new({ settings.width, settings.height }, "float64")
  local origin = corner and tensor.new(reordered(corner, kind), "float64") or find_corner(windows, kind, size)
  local traces, outside = {}, 0
  for _, window in ipairs(windows) do
    local positions = converter.project(window, kind, origin)
    local trace = positions:minimum(size - 1):maximum(1)
    local length = (trace:narrow(1, 2, #trace - 1) - trace:narrow(1, 1, #trace - 1)):norm(2):sum():item()
    if share_inside(positions, size) < settings.min_inside then
      outside = outside + 1
    elseif length >= settings.min_path then
      traces[#traces + 1] = trace
    end
  end
  corner = reordered(origin:totable(), kind)
  if #traces == 0 then
    fail(
      "%s gives no trace: of %d stretches, %d lie off the map at corner=[%s,%s] "
        .. "(see width, height and min_inside), and %d cover less than min_path=%s m",
      path,
      #windows,
      outside,
      corner[1],
      corner[2],
      #windows - outside,
      text.rounded(settings.min_path)
    )
  end
  return traces, corner
end

return converter
