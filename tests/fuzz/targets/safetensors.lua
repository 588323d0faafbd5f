-- A safetensors file. The first line of an input is its header, whose length is put right, unless that line is empty.
local fuzz = require "tests.fuzz"
local store = require "sojourn.store"

return {
  seeds = {
    '{"__metadata__":{"a":"b"},"w":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},'
      .. '"b":{"dtype":"BOOL","shape":[],"data_offsets":[8,9]}}\n12345678\1',
    '{"e":{"dtype":"F64","shape":[0,3],"data_offsets":[0,0]},'
      .. '"n":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}}\n1234',
    "\n" .. ("<s8"):pack('{"n":{"dtype":"I64","shape":[1],"data_offsets":[0,8]}}') .. "12345678",
  },
  run = function(bytes)
    local header, data = bytes:match("^([^\n]*)\n?(.*)")
    local path = fuzz.file("any.safetensors", header == "" and data or ("<s8"):pack(header) .. data)
    for _, values in pairs((store.load(path))) do
      tostring(values)
    end
  end,
}
