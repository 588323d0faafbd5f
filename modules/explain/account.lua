--- What `explain` tells and writes: the sentences on the tree, the plot of score against size, and the decisions.
local csv = require "sojourn.csv"
local files = require "sojourn.core.files"
local limit_wording = require "sojourn.scoring.limit_wording"
local naming = require "sojourn.envs.names"
local page = require "sojourn.report.page"
local plot = require "sojourn.plot"
local tables = require "sojourn.core.tables"
local text = require "sojourn.core.text"
local verdict = require "sojourn.scoring.verdict"
local visits = require "sojourn.explain.visits"

local account = {}

local DECISIONS = 10000

--- How the tree does on the test inputs, beside the policy that it explains and the best rule.
---@param scores run.Scoreboard
---@param tree explain.Tree
---@param teacher string its name in the results
---@return string[]
function account.sentences(scores, tree, teacher)
  local results, metric, by_name = scores:results(), scores.metric, {}
  local ranked = verdict.ranking(results, metric)
  for _, entry in ipairs(ranked) do
    by_name[entry.policy] = entry
  end
  local subject = ("The tree, with %d %s,"):format(tree.leaves, tree.leaves == 1 and "leaf" or "leaves")
  local ours, theirs = by_name.tree, by_name[teacher] or {}
  if not ours.value then return { subject .. " is unstable, and has no score." } end
  local whose = teacher == "learned" and "the learned policy" or "the optimum"
  local first = ("%s has %s %s"):format(subject, metric.name, text.rounded(ours.value, 5))
  if theirs.value then first = ("%s, where %s has %s"):format(first, whose, text.rounded(theirs.value, 5)) end
  local rule = tables.filter(ranked, function(entry) return entry.role == "baseline" and entry.value end)[1]
  local gain = rule and theirs.value and scores:is_better(theirs.value, rule.value) and theirs.value - rule.value
  if gain and math.abs(gain) > 1e-9 * math.abs(rule.value) then
    local share = (ours.value - rule.value) / gain
    local kept = share > 0 and ("%.0f%%"):format(100 * share) or "none"
    first = ("%s. It keeps %s of the gain over %s"):format(first, kept, rule.policy)
  end
  local against = verdict.against_best(results, scores:comparisons("tree"), metric, "tree")
  return tables.join({ first .. "." }, { against }, limit_wording.keeping(results, metric, ours))
end

--- The trees' figures on validation inputs against their sizes.
---@param candidates explain.Candidate[]
---@param chosen explain.Candidate
---@param metric run.Metric.options
---@param levels { name: string, y: number? }[]
---@return plot.Chart
function account.sizes_chart(candidates, chosen, metric, levels)
  local function series_of(name, style, wanted)
    local own = tables.filter(candidates, function(each) return each.value and wanted(each) end)
    table.sort(
      own,
      function(a, b) return a.tree.leaves < b.tree.leaves or a.tree.leaves == b.tree.leaves and a.value < b.value end
    )
    local sizes = tables.map(own, function(each) return each.tree.leaves end)
    return { own[1] and { name = name, style = style, x = sizes, y = tables.pluck(own, "value") } }
  end
  levels = tables.filter(levels, function(level) return level.y end)
  local near = tables.join(tables.pluck(levels, "y"), { chosen.value })
  local sign = metric.direction == "lower" and 1 or -1
  local low, high = math.min(math.huge, table.unpack(near)), math.max(-math.huge, table.unpack(near))
  local furthest = (sign > 0 and high or low) + sign * math.max(3 * (high - low), 0.2 * math.abs(high))
  local is_cut =
    tables.filter(candidates, function(each) return each.value and sign * each.value > sign * furthest end)[1]
  return plot.lines {
    title = "Trees by size, on validation inputs",
    x_label = "leaves",
    y_label = page.axis_label(metric),
    series = tables.join(
      series_of("trees", "line", function() return true end),
      series_of("chosen", "points", function(each) return each == chosen end),
      series_of("breaks a limit", "points", function(each) return each.excess > 0 end)
    ),
    levels = levels,
    [sign > 0 and "y_max" or "y_min"] = is_cut and furthest or nil,
  }
end

--- Writes some of a policy's decisions, with what others would have done at each.
---@param path string
---@param env envs.Env
---@param entrants run.Entrant[] the one that plays first
function account.write_decisions(path, env, entrants)
  local seen = assert(visits.collect(env, entrants, DECISIONS))
  local columns, order = naming.columns(env, { "episode", "step", "legal" }), {}
  local observations, legal = seen.observations:totable(), seen.legal and seen.legal:totable()
  local actions = tables.map(seen.actions, function(each) return each:totable() end)
  local episodes, steps = seen.episodes:totable(), seen.steps:totable()
  local places = (seen.episodes * (1 << 20) + seen.steps):argsort():totable()
  local rows = tables.map(places, function(at, number)
    local row, prefix = {}, ""
    local function put(column, value)
      column = prefix .. column
      while row[column] ~= nil do
        column = "other_" .. column
      end
      row[column] = value
      if number == 1 then order[#order + 1] = column end
    end
    put("episode", episodes[at])
    put("step", steps[at])
    naming.put_observation(columns, observations[at], put)
    if legal then put("legal", naming.legal_choices(legal[at])) end
    for index, entrant in ipairs(entrants) do
      prefix = index > 1 and entrant.name .. "_" or ""
      naming.put_action(columns, actions[index][at], put)
    end
    return row
  end)
  csv.write(path, rows, { columns = order })
end

--- What an env's file calls its definition.
---@param env envs.Env
---@return string
function account.owner_of(env)
  local path = env.script and env.definition.declaration.path
  local name = path and files.read(path):match("\nreturn%s+([%a_][%w_]*)%s*$")
  if name then return name end
  return path and "Env" or ('require("sojourn").envs.find(%q)'):format(env.definition.declaration.path or env.name)
end

return account
