--- The copies of an env, lent to the shares for some steps.
---
--- The copies at home stay as they were, and the loan keeps all that has been asked of them. So whatever goes wrong in
--- a share, the same steps can be made again at home, where an error has its usual place and a side effect its order.
local class = require "sojourn.core.class"
local native = require "sojourn.envs.sharing.native"
local tensor = require "sojourn.tensor"
local wall_seconds = require("sojourn.system").wall_seconds

--- `Loan(env, common, shares, on_touch)` fails with the reason if the copies cannot go. Until they are back, they are
--- empty, and any use of one calls `on_touch`.
---@class sharing.Loan
---@field steps integer
---@field seconds number That it has taken, by the clock.
---@field problem? string Why a share could not go on.
---@field private env envs.Env
---@field private common sharing.Common
---@field private shares any
---@field private twins table<lightuserdata, any>[] For each share, the home's objects by the addresses of their
--- copies.
---@field private put_away table<envs.Definition, table> The fields of the copies at home.
---@field private redos (fun(): boolean)[] Each does one thing again at home, and tells whether it came out the same.
---@field private act_known? function The rule that the shares have been sent, with `parameters_known`.
---@field private parameters_known? table
---@field private is_whole boolean False in the midst of a step, and after one that failed.
---@overload fun(env: envs.Env, common: sharing.Common, shares: any, on_touch: function): sharing.Loan
local Loan = class.define "sharing.Loan"

--- The objects of some copies, by their addresses.
---@param instances envs.Script
---@param known table<any, any> the objects that are none of theirs
---@return table<lightuserdata, any>
local function objects_of(instances, known)
  local found, owners = {}, {}
  for _, instance in ipairs(instances) do
    local waiting = {}
    local function reach(value)
      local kind = type(value)
      if kind ~= "table" and kind ~= "userdata" or known[value] or owners[value] == instance then return end
      if owners[value] then error("two of its copies have come to hold one object", 0) end
      owners[value], found[native.address(value)] = instance, value
      if kind == "table" then waiting[#waiting + 1] = value end
    end
    reach(instance)
    for _, object in ipairs(waiting) do
      for key, value in next, object do
        if type(key) ~= "string" then reach(key) end
        if type(value) ~= "number" then reach(value) end
      end
    end
  end
  return found
end

function Loan:init(env, common, shares, on_touch)
  local started = wall_seconds()
  local count, by_address = #common.by_share, objects_of(env.script, common.known)
  self.env, self.common, self.shares, self.twins, self.put_away = env, common, shares, {}, {}
  self.steps, self.redos, self.is_whole = 0, {}, true
  for share = 1, count do
    local first, last = (share - 1) * env.copies // count + 1, share * env.copies // count
    shares:send(share, { first = first, instances = table.move(env.script, first, last, 1, {}) })
  end
  shares:run("borrow")
  for share = 1, count do
    self.twins[share] = shares:receive(share, {})
    for there, here in next, self.twins[share] do
      self.twins[share][there] = by_address[here]
    end
  end
  env.batch:mark()

  local function touched(action)
    return function(...)
      on_touch()
      return action(...)
    end
  end
  local absent = {
    __index = touched(function(instance, key) return instance[key] end),
    __newindex = touched(function(instance, key, value) instance[key] = value end),
    __pairs = touched(pairs),
  }
  local emptied = {}
  for _, instance in ipairs(env.script) do
    local fields = {}
    for key, value in next, instance do
      fields[key] = value
    end
    self.put_away[instance], emptied[instance] = setmetatable(fields, getmetatable(instance)), setmetatable({}, absent)
  end
  native.commit(emptied)
  self.seconds = wall_seconds() - started
end

--- Calls a function that uses the shares. If that fails, the loan is spoiled, and the result is nil.
---@private
---@param action function
---@param ... any
---@return any
function Loan:attempt(action, ...)
  self.is_whole = false
  local started = wall_seconds()
  local succeeded, result = pcall(action, self, ...)
  self.seconds = self.seconds + wall_seconds() - started
  self.is_whole = succeeded
  if succeeded then return result end
  if result == "interrupted" then error(result, 0) end
  local is_innocent, cause = pcall(self.shares.run, self.shares, "check") -- which may be behind the error
  self.problem = tostring(is_innocent and result or cause)
end

--- Runs a function of the shares, and returns a list of their replies.
---@private
---@param name string
---@param twins? table<lightuserdata, any>[] where the replies are the copies themselves
---@return any[] replies
---@return table[] drafts
function Loan:gather(name, twins)
  local replies, drafts = {}, {}
  self.shares:run(name)
  for share, common in ipairs(self.common.by_share) do
    replies[share], drafts[share] = self.shares:receive(share, common, twins and twins[share])
  end
  return replies, drafts
end

---@private
---@param actions Operand
---@return any[]
function Loan:step_in_shares(actions)
  local batch, script = self.env.batch, assert(self.env.script)
  local kept = tensor.is_tensor(actions) and (actions --[[@as Tensor]]):detach():clone()
    or tensor.new(actions, "float64")
  local results = { batch:step(kept, self.shares) }
  for _, finished in ipairs(results[5].episodes and self:gather("report") or {}) do
    for copy, metrics in next, finished do
      script.finished[copy] = metrics
    end
  end
  local outcome = native.fingerprint { results[1], results[2] }
  self.steps, self.redos[#self.redos + 1] =
    self.steps + 1, function()
      local again = { batch:step(kept) }
      return native.fingerprint { again[1], again[2] } == outcome
    end
  return results
end

--- What the batch's `step` returns, as a list; or nil.
---@param actions Operand
---@return any[]?
function Loan:step(actions) return self:attempt(Loan.step_in_shares, actions) end

---@private
---@param act function
---@param parameters table
---@return any[]
function Loan:act_in_shares(act, parameters)
  local actions, count, copies = {}, #self.common.by_share, self.env.copies
  if act ~= self.act_known or parameters ~= self.parameters_known then
    for share = 1, count do
      self.shares:send(share, { act, parameters })
    end
    self.shares:run("learn_rule")
    self.act_known, self.parameters_known = act, parameters
  end
  for share, reply in ipairs((self:gather("act"))) do
    local before = (share - 1) * copies // count
    table.move(
      tensor.is_tensor(reply) and reply:totable() or reply,
      1,
      share * copies // count - before,
      before + 1,
      actions
    )
  end
  self.redos[#self.redos + 1] = function() -- since a rule may keep notes on a copy
    for _, instance in ipairs(self.env.script) do
      act(instance, parameters)
    end
    return true
  end
  return actions
end

--- A rule's action for each copy; or nil.
---@param act function
---@param parameters table
---@return any[]?
function Loan:act(act, parameters) return self:attempt(Loan.act_in_shares, act, parameters) end

--- Brings the copies at home up to date.
---@return boolean # false if the steps, made again at home, came out otherwise than they had in the shares
function Loan:settle()
  local drafts = self.is_whole and self:attempt(function() return (select(2, self:gather("give_back", self.twins))) end)
  for _, each in ipairs(drafts or { self.put_away }) do
    native.commit(each)
  end
  if drafts then return true end
  self.env.batch:rewind()
  local is_same = true
  for _, redo in ipairs(self.redos) do
    is_same = redo() and is_same
  end
  return is_same
end

return Loan
