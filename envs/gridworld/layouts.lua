--- The maps that ship. Four rooms is from Sutton, Precup and Singh (1999).
---@type table<string, string>
return {
  four_rooms = [[
XXXXXXXXXXXXX
X.....X....GX
X.....X.....X
X...........X
X.....X.....X
X.....X.....X
XX.XXXX.....X
X.....XXX.XXX
X.....X.....X
X.....X.....X
X...........X
XS....X.....X
XXXXXXXXXXXXX
]],
  i_maze = [[
XXXXX
X..GX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XX.XX
XS..X
XXXXX
]],
  open_room = [[
XXXXXXXXXXXX
X.........GX
X..........X
X..........X
X..........X
X..........X
X..........X
X..........X
X..........X
X..........X
XS.........X
XXXXXXXXXXXX
]],
  two_rooms = [[
XXXXXX
X...GX
X....X
XXXX.X
X....X
XS...X
XXXXXX
]],
}
