-- Any CSV file: its encoding, layout and numbers. One that starts with a digit is taken to have no header.
local csv = require "sojourn.csv"
local fuzz = require "tests.fuzz"

return {
  seeds = {
    'name,cost,code\r\n"a, ""b""",1.5,007\r\nc,NA,8\r\n',
    "\xEF\xBB\xBFsep=;\nname;cost\ncaf\xC3\xA9;1.234,5\n;\n'=1;-2e3\n",
    "Costs in \x80\n\nname\tcost\n x \t 12 \ny\tinf\n",
    "\xFF\xFE" .. ("a,b\n1,2\n"):gsub(".", "%0\0"),
    "\xFE\xFF" .. ('a|b\r"1\n"|2\r'):gsub(".", "\0%0"),
    "1,2.5\n3,x\n",
  },
  run = function(bytes) csv.read(fuzz.file("any.csv", bytes), { header = not bytes:find("^%d") }) end,
}
