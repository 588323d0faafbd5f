-- Adds the new public names to the list. It never takes one away: users' scripts and files depend on them.
package.path = "./?.lua;./?/init.lua;" .. package.path
local api = require "tests.api"
local files = require "sojourn.core.files"
local support = require "tests.support"
local tables = require "sojourn.core.tables"

local listed, present = api.listed(), api.present()
support.clean_up()
files.write(api.LIST, table.concat(tables.sorted_keys(tables.merge(listed, present)), "\n") .. "\n")
print(("%s: %d added"):format(api.LIST, #api.beyond(present, listed)))
