--- Stepping the copies of an env in Lua on several cores. Each core has a Lua state, a *share*, to which some of the
--- copies are lent for a stretch of steps. Results do not depend on it, so an env that cannot be lent just stays at
--- home.
local native = require "sojourn.envs.sharing.native"
local system = require "sojourn.system"
local worker = require "sojourn.parallel.worker"

local sharing = {}

--- A share of fewer copies is done before the next core has started.
local LEAST_COPIES = 8

--- An env first makes so many steps at home, counting each copy's, and so many more for each entry that its copies
--- have in common. Installing it in the shares then costs little beside what it has taken already. Before the shares
--- are first started, it waits longer.
local STEPS_BEFORE, STEPS_FOR_AN_ENTRY = 8192, 4
sharing.steps_before_first = 50000

--- A loan has paid if it took at most this part of the time that the shares worked. After so many in a row that have
--- not, as with cheap steps or busy cores, the env stays at home for so many steps.
sharing.paying_part = 0.85
local MOST_LOSSES, RESTING_STEPS = 3, 10000

--- A loan must remember all its steps, so it ends after so many, or once it has so many actions. It is worth making
--- only if some steps are to come.
local LONGEST_LOAN, MOST_ACTIONS, SHORTEST_LOAN = 2048, 1 << 18, 16

--- What stops a loan may be mended by installing the env anew, but not time after time.
local MOST_FAILURES = 4

--- What is known of sharing out the envs of one definition.
---@class sharing.Record
---@field failures integer
---@field size integer Of what its copies had in common when it was last installed.
---@field reason? string Why it stays on one core.

---@type table<envs.Definition, sharing.Record>
local records = setmetatable({}, { __mode = "k" })

--- How sharing out has gone for one env.
---@class sharing.Progress
---@field at_home integer Its copies' steps at home since it was last installed.
---@field losses integer The loans in a row that have not paid.
---@field resting integer The steps for which it is still to stay at home.
---@field cores integer Of its last loan.

---@type table<envs.Env, sharing.Progress>
local progress = setmetatable({}, { __mode = "k" })

--- The rules that have to be asked at home.
---@type table<function, true>
local home_rules = setmetatable({}, { __mode = "k" })

--- The shares hold one env at a time.
---@type any, integer
local shares, share_count = nil, 0
---@type table<envs.Env, sharing.Common>
local installed = {}

--- The env that may be lent for now, with its loan while it is.
---@type { env: envs.Env, steps: number, loan: sharing.Loan? }?
local stretch

---@param env envs.Env
---@return sharing.Record
local function record_of(env)
  records[env.definition] = records[env.definition] or { failures = 0, size = 0 }
  return records[env.definition]
end

---@param env envs.Env
---@param problem string
---@param is_final? boolean
local function note_failure(env, problem, is_final)
  if problem == "interrupted" then error(problem, 0) end
  local record = record_of(env)
  record.failures, installed, progress[env].cores = record.failures + 1, {}, 1
  if record.reason or record.failures < MOST_FAILURES and not is_final then return end
  record.reason = problem:match(": (its? .*)") or problem:gsub("^[^:]*:%d+: ", ""):gsub("; make it.*", "")
  io.stderr:write(("The env %s runs on one core: %s.\n"):format(env.name, record.reason))
end

--- Ends the present loan, if there is one.
---@param is_blameless? boolean whether a problem that it has met is not the env's
---@return string? problem that has spoiled it, for the caller to note once the env has shown that it is no error
local function settle(is_blameless)
  if not (stretch and stretch.loan) then return nil end
  local env, loan = stretch.env, stretch.loan --[[@as sharing.Loan]]
  stretch.loan = nil
  local own, earlier = progress[env], loan.problem
  local is_same = loan:settle()
  if not is_same then
    local format = "Warning: the copies of %s affect each other, so its last steps have depended on threads: %s.\n"
    io.stderr:write(format:format(env.name, loan.problem))
  end
  if loan.problem and not is_blameless then
    if earlier then return earlier end
    note_failure(env, loan.problem, not is_same)
  end
  own.losses = loan.seconds > sharing.paying_part * shares:take_seconds() and own.losses + 1 or 0
  if own.losses >= MOST_LOSSES then
    own.losses, own.resting, own.cores = 0, RESTING_STEPS, 1
  end
end

--- Brings an env's copies home for the rest of the stretch, if they are lent.
---@param env envs.Env
function sharing.recall(env)
  if not (stretch and stretch.env == env) then return end
  stretch.steps = 0
  settle()
end

---@param env envs.Env
---@param count integer
---@return sharing.Loan?
local function lend(env, count)
  local record, own, common = record_of(env), progress[env], installed[env]
  if not (common and count == share_count and common:is_current(false)) then
    installed = {}
    if own.at_home < STEPS_BEFORE + (shares and STEPS_FOR_AN_ENTRY * record.size or sharing.steps_before_first) then
      return nil
    end
    if count ~= share_count then
      shares, share_count = native.open(count), count
      shares:run("open")
    end
    own.at_home, common = 0, require "sojourn.envs.sharing.common"(env, shares, count)
    installed, record.size = setmetatable({ [env] = common }, { __mode = "k" }), common.size
  end
  shares:take_seconds()
  own.cores = count
  return require "sojourn.envs.sharing.loan"(env, common, shares, function() sharing.recall(env) end)
end

--- The loan through which an env is to make its next step, if any.
---@param env envs.Env
---@return sharing.Loan?
local function loan_for(env)
  if not (stretch and stretch.env == env) then return nil end
  local longest = math.max(SHORTEST_LOAN, math.min(LONGEST_LOAN, MOST_ACTIONS // env.rows))
  if stretch.loan and not (stretch.loan.steps < longest and installed[env]:is_current(true)) then settle() end
  if
    not stretch.loan
    and stretch.steps >= SHORTEST_LOAN
    and progress[env].resting <= 0
    and not record_of(env).reason
  then
    local succeeded, loan = pcall(lend, env, math.min(system.threads(), env.copies // LEAST_COPIES))
    -- What a new install has not mended will stay.
    if not succeeded then note_failure(env, tostring(loan), progress[env].at_home == 0) end
    stretch.loan = succeeded and loan or nil
  end
  return stretch.loan
end

local CLOSING = setmetatable({}, {
  __close = function()
    local _ <close> = setmetatable({}, { __close = function() stretch = nil end })
    settle()
  end,
})

--- Lets an env's copies be lent until the result is closed.
---@param env envs.Env
---@param steps? number those that it will make meanwhile
---@return table?
function sharing.begin(env, steps)
  if not env.script or env.driver or env.copies < 2 * LEAST_COPIES or system.threads() == 1 then return nil end
  if stretch or worker.is_serving then return nil end -- the other cores are taken
  stretch = { env = env, steps = steps or math.huge }
  progress[env] = progress[env] or { at_home = 0, losses = 0, resting = 0, cores = 1 }
  return CLOSING
end

--- The batch's `step`, wherever the copies are.
---@param env envs.Env
---@param actions Operand
---@return any ...
function sharing.step(env, actions)
  if not (stretch and stretch.env == env) then return env.batch:step(actions) end
  local loan, own = loan_for(env), progress[env]
  local results = loan and loan:step(actions)
  stretch.steps = stretch.steps - 1
  if results then return table.unpack(results) end
  local problem = settle()
  results = { env.batch:step(actions) }
  own.at_home, own.resting = own.at_home + env.copies, own.resting - 1
  if problem then note_failure(env, problem, true) end
  return table.unpack(results)
end

--- A rule's action for each copy, if they are lent and it can be asked where they are.
---@param env envs.Env
---@param act function
---@param parameters table
---@return any[]?
function sharing.act(env, act, parameters)
  if home_rules[act] then return sharing.recall(env) end
  local loan = loan_for(env)
  local actions = loan and loan:act(act, parameters)
  if actions or not loan then return actions end
  home_rules[act] = true
  settle(true)
  sharing.recall(env)
end

---@param env envs.Env
---@return integer cores of its last loan
---@return string? reason why it stays on one
function sharing.cores(env) return progress[env] and progress[env].cores or 1, record_of(env).reason end

return sharing
