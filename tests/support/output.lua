-- busted's output: each failure, each file's time, and a last line "N passed, N failed".
local support = require "tests.support"
local system = require "sojourn.system"

return function()
  local busted, handler = require "busted", require "busted.outputHandlers.base"()
  local started

  busted.subscribe({ "file", "start" }, function()
    started = system.wall_seconds()
    return nil, true
  end)
  busted.subscribe({ "file", "end" }, function(file)
    print(("%6.1f s  %s"):format(system.wall_seconds() - started, file.name))
    return nil, true
  end)
  busted.subscribe({ "exit" }, function()
    for _, problems in ipairs { handler.failures, handler.errors } do
      for _, problem in ipairs(problems) do
        local place = problem.element.trace or {}
        print(("\nFAILED %s (%s:%s)\n%s"):format(problem.name, place.short_src, place.currentline, problem.message))
      end
    end
    support.clean_up()
    print(("\n%d passed, %d failed"):format(handler.successesCount, handler.failuresCount + handler.errorsCount))
    return nil, true
  end)
  return handler
end
