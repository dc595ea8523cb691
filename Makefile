# `make` builds the extension. README.md lists the other targets.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
# Debian's own Python can load SQLite extensions; some others cannot.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Optional libraries are used where their headers are found: WITH_LIBDW=0 leaves one out.
has_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo 1 || echo 0)
WITH_LIBDW ?= $(call has_header,elfutils/libdwfl.h)
WITH_LIBIBERTY ?= $(call has_header,libiberty/demangle.h)

# Expanded at first use, which in `make deps test` is after the packages are installed.
FEATURES = $(eval FEATURES := -DWITH_LIBDW=$(WITH_LIBDW) -DWITH_LIBIBERTY=$(WITH_LIBIBERTY))$(FEATURES)
LIBS = -lpcre2-8 -lz -lzstd -lyajl -lm -pthread \
  $(if $(filter -DWITH_LIBDW=1,$(FEATURES)),-ldw -lelf) \
  $(if $(filter -DWITH_LIBIBERTY=1,$(FEATURES)),-liberty)
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wstrict-prototypes \
  -Wmissing-prototypes -Wformat=2 -Wno-overlength-strings
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(FEATURES) -Iext -Iinclude \
  -I$(BUILD)/embedded -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(CPPFLAGS)

SOURCES := $(sort $(shell find ext -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# Everything that does not know SQLite, for unit tests and fuzzers.
CORE_OBJECTS := $(filter-out $(BUILD)/ext/sql/% $(BUILD)/ext/store/% $(BUILD)/ext/flamegraph.o,$(OBJECTS))
ASSETS := $(wildcard sql/schema.sql ext/render/*.js ext/render/*.css)
EMBEDDED := $(ASSETS:%=$(BUILD)/embedded/%.inc)
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

.PHONY: all test unit-test clean
all: $(BUILD)/flamegraph.so

$(BUILD)/flamegraph.so: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL -Wl,-z,nodelete -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# A file's bytes, for `static const unsigned char NAME[] = { #include "PATH.inc" };`.
$(BUILD)/embedded/%.inc: %
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
.SECONDARY:

$(BUILD)/core.a: $(CORE_OBJECTS)
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/tests/unit/harness.o $(BUILD)/core.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $$(pkg-config --libs check)

unit-test: $(UNIT_TESTS)
	@for program in $^; do $$program || exit; done

test: all unit-test
	FLAMEGRAPH_EXTENSION=$(BUILD)/flamegraph.so $(PYTHON) -m pytest -q tests/sql

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
