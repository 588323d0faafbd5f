--- Pictures of what scoring found.
local plot = require "sojourn.plot"
local tables = require "sojourn.core.tables"
local tensor = require "sojourn.tensor"
local text = require "sojourn.core.text"

---@class sojourn.envs.loadbalance
local loadbalance = {}

local MOST_COLUMNS = 20

--- The distribution of the time in system, on axes that show its tail.
---@param findings loadbalance.Findings
---@return plot.Chart
function loadbalance.distribution_chart(findings)
  local slower = 1 - tensor.new(findings.shares, "float64")
  return plot.lines {
    title = "Distribution of the time in system",
    x_label = "time in system",
    y_label = "share of jobs that take longer",
    log_x = true,
    log_y = true,
    series = tables.map(findings.tails, function(tail) return { name = tail.policy, x = tail.times, y = slower } end),
  }
end

--- Which sizes of job go to which server. Servers are in order of rate, and in groups if there are many.
---@param findings loadbalance.Findings
---@return plot.Chart
function loadbalance.routing_chart(findings)
  local routing, rates, order = findings.routing, tensor.new(findings.service_rates, "float64"):sort()
  local width, columns, labels = math.ceil(#rates / MOST_COLUMNS), {}, {}
  for first = 1, #rates, width do
    local servers = order:narrow(1, first, math.min(width, #rates - first + 1))
    columns[#columns + 1] = routing.counts:index_select(2, servers):sum(2)
    labels[#labels + 1] = text.rounded(rates[first], 3)
  end
  local counts = tensor.stack(columns, 2)
  return plot.heatmap {
    title = "Where jobs of each size go: " .. routing.policy,
    x_label = width == 1 and "server, by its rate" or ("servers in groups of %d, by their least rate"):format(width),
    y_label = "size, up to",
    value_label = "share of the row's jobs",
    values = counts / counts:sum(2, true),
    x_ticks = labels,
    y_ticks = tables.map(routing.sizes, function(size) return text.rounded(size, 3) end),
    origin = "bottom",
    low = 0,
  }
end

return loadbalance
