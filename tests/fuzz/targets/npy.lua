-- A .npy file. The first line of an input is its header, whose length is put right, unless that line is empty.
local fuzz = require "tests.fuzz"
local store = require "sojourn.store"

return {
  seeds = {
    "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n12345678",
    "{'shape': (2, 1, 2), 'fortran_order': True, 'descr': '>i2'}\n12345678",
    "{'descr': '<f8', 'fortran_order': True, 'shape': (0, 3L)}\n",
    "\n\x93NUMPY\2\0" .. ("<s4"):pack("{'descr': '|b1', 'fortran_order': False, 'shape': ()}") .. "\1",
  },
  run = function(bytes)
    local header, data = bytes:match("^([^\n]*)\n?(.*)")
    local file = header == "" and data or "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. data
    tostring(store.load_npy(fuzz.file("any.npy", file)))
  end,
}
