-- JSON. What is read must be the same when it is written and read again.
local json = require "sojourn.core.json"
local tables = require "sojourn.core.tables"

return {
  seeds = { '{"a":[1,-2.5e-3,true,{"b":"\\u00e9\\n"}],"c":{},"d":null}', "[9223372036854775807,0.1,[[[]]]]" },
  run = function(bytes)
    local value = json.decode(bytes)
    for _, pretty in ipairs(value and { false, true } or {}) do
      assert(tables.equal(value, json.decode(json.encode(value, pretty))))
    end
  end,
}
