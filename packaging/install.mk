# make install    installs under PREFIX (/usr/local), staged under DESTDIR if that is given
# make uninstall  removes what that installed
# make deb        builds a Debian package in build/
# make module     builds build/lua/sojourn.so, for `require "sojourn"` in a stock lua5.4
# make rockspec   writes build/sojourn-dev-1.rockspec, which installs from the git repository at URL (this one)

PREFIX ?= /usr/local
URL ?= git+file://$(CURDIR)
ROCKSPEC := sojourn-dev-1.rockspec

# Through the environment, which keeps spaces and quotes in them whole.
install uninstall install-rock: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

.PHONY: install uninstall deb module install-rock rockspec

install: $(BUILD)/sojourn
	@packaging/install.sh install $< $(LUA_SOURCES)

uninstall:
	@packaging/install.sh uninstall

deb: $(BUILD)/sojourn
	@packaging/deb.sh $(BUILD) $(LUA_SOURCES)

module: $(BUILD)/lua/sojourn.so

# Lua comes from the interpreter: a second copy would corrupt its states. `nodelete` keeps the code mapped after
# lua_close, for the pool's threads and the destructors of thread-local data.
$(BUILD)/lua/sojourn.so: $(filter-out %/runtime/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	@echo "linking $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -o $@ $^ $(filter-out -llua%,$(LIBRARIES))

# LuaRocks deploys bin/ and lib/ of the rock's folder. The rest stays there.
install-rock: $(BUILD)/sojourn $(BUILD)/lua/sojourn.so
	@DESTDIR= packaging/install.sh stage $< $(LUA_SOURCES)
	@install -D -m 755 $(BUILD)/lua/sojourn.so "$$PREFIX/lib/sojourn.so"

rockspec: export URL := $(URL)
rockspec:
	@mkdir -p $(BUILD)
	@awk '/^source =/ { $$0 = "source = { url = [[" ENVIRON["URL"] "]] }" } !/^--/' $(ROCKSPEC) > $(BUILD)/$(ROCKSPEC)
	@echo "luarocks --lua-version 5.4 install $(BUILD)/$(ROCKSPEC)"
