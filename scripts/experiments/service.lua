--- A call centre, ward or shop that is described in a spreadsheet, learned by `auto`.
local sojourn = require "sojourn"

local Auto = sojourn.run.find "auto"

local Service = sojourn.run.define {
  name = "service",
  description = "schedule a service system with pools, skills, patience and busy hours; by default a call centre",
  extends = "auto",
  env = "service",
}

function Service:setup()
  local system = self:make_env({ copies = 1 }).model.system
  if system.is_overloaded then error(("service: there is nothing to learn. %s"):format(system.summary), 0) end
  Auto.setup(self)
end

return Service
