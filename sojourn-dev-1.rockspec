-- `luarocks --lua-version 5.4 make` builds this checkout and ignores `source`. To install from a git repository,
-- `make rockspec URL=git+https://...` writes a copy that names it.
rockspec_format = "3.0"
package = "sojourn"
version = "dev-1"
source = { url = "git+file://." }

description = {
  summary = "Reinforcement-learning experiments on systems problems",
  detailed = "Trains policies for queues, load balancers and the like, and scores them beside the classical rules.",
  labels = { "machine-learning", "simulation" },
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }

build = {
  type = "make",
  build_target = "module",
  build_variables = { CFLAGS = "$(CFLAGS) -O3" },
  install_target = "install-rock",
  install_variables = { CFLAGS = "$(CFLAGS) -O3", PREFIX = "$(PREFIX)" },
  copy_directories = {},
}
