EXTENSION = transformer
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" transformer.control)

# Everything outside src/pg is plain C and also builds without a server: see mk/standalone.mk.
CORE_SOURCES := $(sort $(filter-out src/pg/%,$(wildcard src/*/*.c)))
SOURCES := $(CORE_SOURCES) $(sort $(wildcard src/pg/*.c))
CORE_PACKAGES = jansson libzip icu-uc libpcre2-8
CORE_CPPFLAGS := -Isrc -D_GNU_SOURCE -DTRANSFORMER_VERSION='"$(EXTVERSION)"' \
	$(shell pkg-config --cflags $(CORE_PACKAGES) openblas)
CORE_CFLAGS = -std=gnu11 -O3 -fno-math-errno -fno-trapping-math -pthread -MMD -MP \
	-ffp-contract=off -Wall -Wextra $(WERROR)
CORE_LIBS := $(shell pkg-config --libs $(CORE_PACKAGES)) -pthread -ldl -lm

MODULE_big = transformer
OBJS = $(SOURCES:.c=.o)
DATA_built = transformer--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=transformer --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(SOURCES:.c=.d) build

PG_CPPFLAGS = $(CORE_CPPFLAGS) $(shell pkg-config --cflags libcurl)
PG_CFLAGS = $(CORE_CFLAGS) -fno-semantic-interposition -Wno-declaration-after-statement
SHLIB_LINK = $(CORE_LIBS) $(shell pkg-config --libs libcurl) \
	-Wl,--version-script=src/pg/exports.map

# The JIT has nothing to gain from inlining a model.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# The server's macros mix signs, and its callback signatures leave parameters unused.
src/pg/%.o: override CFLAGS += -O2 -Wno-unused-parameter -Wno-sign-compare

# The server's flags would keep loops over floats from being vectorised. Its CPPFLAGS come last, and
# may hold an -O2.
$(foreach folder,kernel nn series model train,src/$(folder)/%.o): override CPPFLAGS += \
	-O3 -fno-wrapv -fstrict-aliasing -fomit-frame-pointer

# Only these files may use newer instructions; kernel/dispatch.c picks among them at run time.
# Elsewhere, fusing a product with a sum would make results depend on how loops are vectorised.
%/kernel/avx2.o: ISA_FLAGS = $(if $(X86),$(FUSED) -mavx2)
%/kernel/avx512.o: ISA_FLAGS = $(if $(X86),$(FUSED) -mavx512f -mavx512bw -mavx512vl -mavx512vnni)
%/kernel/neon.o: ISA_FLAGS = $(if $(ARM),-ffp-contract=fast -march=armv8.2-a+dotprod)
FUSED = -ffp-contract=fast -mfma -mf16c
X86 = $(findstring x86_64,$(shell $(CC) -dumpmachine))
ARM = $(findstring aarch64,$(shell $(CC) -dumpmachine))
src/kernel/%.o: override CFLAGS += $(ISA_FLAGS)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ > $@

BUILTIN_FILES = $(wildcard models/builtin/*)
BUILTIN_DIR = $(DESTDIR)$(datadir)/extension/transformer-builtin

install: install-builtin
install-builtin:
	$(MKDIR_P) '$(BUILTIN_DIR)'
	$(if $(BUILTIN_FILES),$(INSTALL_DATA) $(BUILTIN_FILES) '$(BUILTIN_DIR)/')

uninstall: uninstall-builtin
uninstall-builtin:
	rm -rf '$(BUILTIN_DIR)'

.PHONY: install-builtin uninstall-builtin

include $(sort $(wildcard mk/*.mk))
-include $(SOURCES:.c=.d)
