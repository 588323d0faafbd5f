# make          builds build/sojourn
# make setup    installs the missing Debian packages; a goal after it waits for it
# make demo     runs the queueing experiment
# make test     runs the tests (ONLY=tests/modules/nn for some); make test-python runs those that need Python alone
# make sanitize runs them under AddressSanitizer and UndefinedBehaviorSanitizer
# make races    runs the tests of worker threads under ThreadSanitizer
# make arm      checks the NEON kernels under an emulator; needs tools/setup.sh install arm
# make fuzz     runs libFuzzer on each parser (ONLY=csv for one, SECONDS=60 each); needs tools/setup.sh install fuzz
# make lint     checks format, style and types (tools/setup.sh install lint python installs the tools)
# make bench    runs the benchmarks (ONLY=network for one)
# make format   formats the sources; needs a StyLua built for Lua 5.4 (npm: @johnnymorganz/stylua-bin)
# make docs     rewrites docs/api.md from the annotations
# make api      adds new public names to tests/api/names.txt, which the tests hold them to
# make wheel    builds the Python package in build/
# make install  installs under PREFIX; packaging/install.mk also has uninstall, deb, module and rockspec

BUILD ?= build
export PATH := $(PATH):$(shell tools/setup.sh tools-folder)/bin
PYTHON = $(shell tools/setup.sh python)
CFLAGS ?= -O3 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers

# Expanded late, since `make setup` may install pkg-config first.
INCLUDES = -D_GNU_SOURCE -I. -Imodules -Iruntime $(shell tools/setup.sh include-flags)
LIBRARIES = $(shell tools/setup.sh library-flags) -lcsv -lutf8proc -lminizip -lmd -lm -ldl -pthread

# Lua's static library is quicker, where there is one. All of it is exported, for the C modules that scripts require.
LUA_ARCHIVE ?= $(wildcard $(shell $(CC) -print-file-name=$(patsubst -l%,lib%.a,$(filter -llua%,$(LIBRARIES)))))
STATIC_LUA = -Wl,-E,--whole-archive $(LUA_ARCHIVE) -Wl,--no-whole-archive $(filter-out -llua%,$(LIBRARIES))

# The two floating-point flags drop errno and traps, which block vectorising. Neither changes a result.
LANGUAGE := -std=c11 -pthread -fPIC -fvisibility=hidden -fwrapv -fno-math-errno -fno-trapping-math -ffp-contract=off

FOLDERS := runtime modules envs scripts
C_SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
LUA_SOURCES := $(sort $(shell find $(FOLDERS) -name '*.lua'))
GYM_SOURCES := $(addprefix python/sojourn/,_wire.py _spaces.py _server.py)
LUA_FOLDERS := $(FOLDERS) examples tests tools
C_FILES := $(sort $(shell find $(FOLDERS) examples tests -name '*.[ch]'))
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
FOREIGN := $(if $(filter x86_64%,$(MACHINE)),,%/avx2.c %/avx512.c) $(if $(filter aarch64%,$(MACHINE)),,%/neon.c)
C_SOURCES := $(filter-out $(FOREIGN),$(C_SOURCES))
OBJECTS := $(C_SOURCES:%.c=$(BUILD)/objects/%.o) $(BUILD)/objects/sources.o

SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

KERNELS := $(BUILD)/objects/modules/tensor/kernels
$(KERNELS)/avx2.o: INSTRUCTIONS := -ffp-contract=fast -mavx2 -mfma
$(KERNELS)/avx512.o: INSTRUCTIONS := -ffp-contract=fast -mavx512f -mavx512dq -mfma
$(KERNELS)/neon.o: INSTRUCTIONS := -ffp-contract=fast

.PHONY: all setup dependencies demo test test-python wheel sanitize races arm fuzz lint bench format docs api clean always
.DELETE_ON_ERROR:

all: $(BUILD)/sojourn

# The search for headers needs the flags that the compiler will get.
setup dependencies: export CC := $(CC)
setup dependencies: export CPPFLAGS := $(CPPFLAGS)

setup:
	@tools/setup.sh install build test

dependencies: $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh check build

$(BUILD)/sojourn: $(OBJECTS)
	@echo "linking $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(OBJECTS) $(if $(LUA_ARCHIVE),$(STATIC_LUA),$(LIBRARIES))

$(BUILD)/objects/%.o: %.c Makefile | dependencies
	@mkdir -p $(@D)
	@echo "compiling $<"
	@$(CC) $(LANGUAGE) $(INSTRUCTIONS) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/objects/sources.o: $(BUILD)/sources.c | dependencies
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -Imodules -c -o $@ $<

$(BUILD)/sources.c: $(LUA_SOURCES) $(GYM_SOURCES) $(BUILD)/sources.list tools/embed.sh
	@echo "embedding the Lua sources"
	@tools/embed.sh source $(LUA_SOURCES) $(GYM_SOURCES) > $@

# Changes when a source is added or removed.
$(BUILD)/sources.list: always
	@mkdir -p $(@D)
	@echo $(LUA_SOURCES) | cmp -s - $@ || echo $(LUA_SOURCES) > $@

demo: $(BUILD)/sojourn
	$(BUILD)/sojourn run queueing

test: $(BUILD)/sojourn
	@tools/setup.sh check test
	@$(BUILD)/sojourn tests/run.lua $(ONLY)
	@if [ -n "$(ONLY)" ]; then :; elif tools/setup.sh check python 2>/dev/null; then \
		$(MAKE) --no-print-directory test-python; \
	else echo "The tests that need Python were left out. \`tools/setup.sh install python\` installs one for them."; fi

test-python: $(BUILD)/sojourn
	@tools/setup.sh check python
	@SOJOURN_EXECUTABLE=$(BUILD)/sojourn $(PYTHON) -m pytest --quiet

wheel: $(BUILD)/sojourn
	@tools/setup.sh check python
	@$(PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir build .
	@ls build/*.whl

# A block that is soon reused hides a use after it was freed, so the whole suite runs with no spare blocks. The tests that
# allocate the most then run with them.
SANITIZED_TEST = LSAN_OPTIONS=suppressions=$(CURDIR)/tests/support/leaks.txt:print_suppressions=0 \
	$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)'
WITH_SPARES := $(addprefix tests/modules/,tensor nn optim rl parallel/workers_spec.lua)
sanitize: $(filter setup,$(MAKECMDGOALS))
	+@SOJOURN_NO_SPARES=1 $(SANITIZED_TEST)
	+@$(SANITIZED_TEST) ONLY='$(or $(ONLY),$(WITH_SPARES))'

# ThreadSanitizer cannot start under some kernels' address randomisation; a container may forbid turning that off.
races: $(filter setup,$(MAKECMDGOALS))
	@$(MAKE) --no-print-directory all BUILD=$(BUILD)/races CFLAGS='-O1 -g -fsanitize=thread'
	@TSAN_OPTIONS=halt_on_error=1 $$(setarch -R true 2>/dev/null && echo setarch -R) \
		$(BUILD)/races/sojourn tests/run.lua $(or $(ONLY),tests/modules/parallel)

arm:
	@tools/setup.sh check arm
	@mkdir -p $(BUILD)/arm
	@aarch64-linux-gnu-gcc $(LANGUAGE) -ffp-contract=fast $(WARNINGS) -Werror -O2 -static -Imodules -o $(BUILD)/arm/kernels \
		tests/arm/kernels.c $(addprefix modules/tensor/kernels/,choice.c neon.c portable.c plain.c) -lm
	@qemu-aarch64 $(BUILD)/arm/kernels

fuzz: $(BUILD)/sojourn
	@tools/setup.sh check fuzz
	@$(MAKE) --no-print-directory $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'
	@SOJOURN_NO_SPARES=1 $(BUILD)/sojourn tests/fuzz/run.lua $(BUILD)/fuzz $(or $(SECONDS),60) $(ONLY)

$(BUILD)/fuzzer: $(filter-out %/runtime/main.o,$(OBJECTS)) $(BUILD)/objects/tests/fuzz/harness_lua.o
	@echo "linking $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

lint: $(BUILD)/sojourn
	@tools/setup.sh check lint python
	@$(PYTHON) -m ruff format --quiet --diff . && $(PYTHON) -m ruff check --quiet . && $(PYTHON) -m mypy
	@clang-format --dry-run --Werror $(C_FILES)
	luacheck --quiet .
	tools/check_layout.sh
	@$(BUILD)/sojourn tools/check_sources.lua $(LUA_SOURCES) $(filter $(addsuffix /%,$(FOLDERS)),$(C_FILES))
	$(BUILD)/sojourn tools/reference.lua | diff -u docs/api.md - || { echo "docs/api.md is stale: run make docs"; exit 1; }
	@tools/check_types.sh $(BUILD)/types $(LUA_SOURCES)
	@$(MAKE) --no-print-directory all BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror'
	@printf '%s\n' $(filter-out $(FOREIGN),$(filter %.c,$(C_FILES))) | xargs -P "$$(nproc)" -I FILE \
		clang-tidy --quiet FILE -- -std=c11 -mavx512f -mavx512dq -mfma -Imodules/envs $(INCLUDES) $(CPPFLAGS) 2>&1 \
		| { ! grep -v 'warnings\? generated'; }

bench: $(BUILD)/sojourn $(BUILD)/peak
	@$(BUILD)/sojourn tests/bench/run.lua $(ONLY)

$(BUILD)/peak: tests/bench/peak.c | dependencies
	$(CC) -O2 -march=native -ffp-contract=fast -Imodules -o $@ $<

format:
	@clang-format -i $(C_FILES)
	stylua $(LUA_FOLDERS)
	@$(PYTHON) -m ruff format --quiet .

docs: $(BUILD)/sojourn
	$(BUILD)/sojourn tools/reference.lua > docs/api.md

api: $(BUILD)/sojourn
	@$(BUILD)/sojourn tests/api/update.lua

clean:
	rm -rf $(BUILD)

include packaging/install.mk

-include $(OBJECTS:.o=.d)
