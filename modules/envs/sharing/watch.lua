--- Notices when something that all the copies of an env have in common is changed.
local class = require "sojourn.core.class"
local fingerprint = require("sojourn.envs.sharing.native").fingerprint

--- `Watch(objects, often)` notes their contents. The second list has the positions of those that a quick look covers.
---@class sharing.Watch
---@field private objects any[]
---@field private often any[]
---@field private each integer[]
---@field private of_all integer
---@field private of_often integer
---@overload fun(objects: any[], often: integer[]): sharing.Watch
local Watch = class.define "sharing.Watch"

function Watch:init(objects, often)
  self.objects, self.often, self.each = objects, {}, {}
  for index, position in ipairs(often) do
    self.often[index] = objects[position]
  end
  for position, object in ipairs(objects) do
    self.each[position] = fingerprint { object }
  end
  self.of_all, self.of_often = fingerprint(objects), fingerprint(self.often)
end

--- The position of an object that has changed, if there is one.
---@param is_quick boolean
---@return integer?
function Watch:changed(is_quick)
  if fingerprint(is_quick and self.often or self.objects) == (is_quick and self.of_often or self.of_all) then
    return nil
  end
  for position, object in ipairs(self.objects) do
    if fingerprint { object } ~= self.each[position] then return position end
  end
end

return Watch
