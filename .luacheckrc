std = "lua54"
max_line_length = 120
exclude_files = { "build", "runs" }

-- A method need not use `self`.
self = false

files["tests"] = { std = "+busted" }
files["tests/run.lua"] = { globals = { "arg" } }

-- These only declare the types of modules that are written in C.
for _, path in ipairs { "core/checksum", "core/json", "linalg/init", "random/init", "system/init", "tensor/native" } do
  files["modules/" .. path .. ".lua"] = { unused = false }
end
