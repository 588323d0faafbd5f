local tables = require "sojourn.core.tables"

--- The parts of an event simulation, for envs in Lua. All of it is plain data, so it is saved with the env's state.
---
---     local shop, calendar = { jobs = 0 }, sojourn.events.Calendar()
---     function shop:arrive() self.jobs = self.jobs + 1 end
---     calendar:arrivals(2, sojourn.random.new(1), "arrive")
---     calendar:run(shop, function(self) return self.jobs == 10 end)
---     print(calendar.now)
---@class sojourn.events
local events = tables.gather("sojourn.events", { "calendar", "rates" })

return events
