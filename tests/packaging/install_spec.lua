-- The .deb and the rock are installed for real by packaging/check.sh.
local files = require "sojourn.core.files"
local sojourn = require "sojourn"
local support = require "tests.support"

local function succeed(line, folder)
  local outcome = support.shell(line, folder)
  assert.equal(0, outcome.status, outcome.stderr)
  return outcome.stdout
end

--- A line that runs make on the executable under test, as it is.
local function make(words)
  local build = files.split(support.executable)
  return ("MAKEFLAGS= make -s -C '%s' BUILD='%s' -o '%s/sojourn' %s"):format(support.root, build, build, words)
end

describe("make install", function()
  it("stages under DESTDIR, and uninstall removes that and nothing else", function()
    local folder, places = support.folder(), 'DESTDIR="$PWD/the stage" PREFIX="/opt/my tools"'
    local root = folder .. "/the stage/opt/my tools"
    succeed("umask 077 && " .. make("install " .. places), folder)
    assert.equal("", succeed("find . ! -perm -044", root))
    assert.matches(sojourn.version, succeed("bin/sojourn --version", root), 1, true)
    assert.matches("Sojourn " .. sojourn.version, files.read(root .. "/share/man/man1/sojourn.1"), 1, true)
    assert.equal(files.read("modules/nn/init.lua"), files.read(root .. "/share/sojourn/types/sojourn/nn/init.lua"))
    assert.equal(files.read("examples/parallel.lua"), files.read(root .. "/share/sojourn/examples/parallel.lua"))
    assert.truthy(files.kind(root .. "/share/bash-completion/completions/sojourn"))
    assert.equal(
      "-I/opt/my tools/include\n",
      succeed("PKG_CONFIG_PATH=share/pkgconfig pkg-config --cflags sojourn | xargs -n 1", root)
    )

    files.write(root .. "/share/sojourn/examples/mine.lua", "")
    succeed(make("uninstall " .. places), folder)
    assert.equal("./share/sojourn/examples/mine.lua\n", succeed("find . -type f", root))
    assert.matches("has put nothing under", support.shell(make("uninstall " .. places), folder).stderr)
  end)

  it(
    "refuses a relative PREFIX",
    function()
      assert.matches("must be a path from the root", support.shell(make('install DESTDIR="$PWD/" PREFIX=here')).stderr)
    end
  )
end)

describe("the search for what the build needs", function()
  it("looks for headers where CPPFLAGS says", function()
    local headers = support.folder() .. "/odd place"
    files.make_folder(headers .. "/minizip")
    for name in ("stdio openblas_config lapacke csv utf8proc jansson histedit sha2 zlib minizip/unzip"):gmatch("%S+") do
      files.write(("%s/%s.h"):format(headers, name), "")
    end
    local bare = "dependencies CC='cc -nostdinc'"
    assert.matches("libcsv, with its headers.*CPPFLAGS", support.shell(make(bare)).stderr)
    succeed(make(("%s CPPFLAGS=\"-I'%s'\""):format(bare, headers)))
  end)
end)

describe("the .deb", function()
  it("names a package for each library that is loaded late", function()
    local packages =
      { libopenblas = "libopenblas0", liblapacke = "liblapacke", libedit = "libedit2", libmpi = "libopenmpi3" }
    local control = files.read("packaging/control.in")
    local loaded = succeed([[grep -rhoE '"lib[a-z]+\.so' --include='*.c' runtime modules envs]], support.root)
    assert.matches("libopenblas", loaded)
    for library in loaded:gmatch("lib%l+") do
      assert.matches(" " .. assert(packages[library], library) .. "[,\n]", control)
    end
  end)
end)
