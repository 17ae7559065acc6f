# Programs over the server-free core: build/$(FLAVOR)/<path> from any <path>.c.
#   make unit                 the tests in test/unit
#   make unit FLAVOR=asan     the same under a sanitizer (asan, tsan)
#   make unit UNIT=pool       only test/unit/pool.c
#   make unit-arm             the kernel tests, cross-compiled and run under emulation

FLAVOR ?= plain
OUT = build/$(FLAVOR)
FLAGS_asan = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_tsan = -O1 -fsanitize=thread
STANDALONE_FLAGS = $(CORE_CFLAGS) -g $(FLAGS_$(FLAVOR))
UNIT = $(basename $(notdir $(wildcard test/unit/*.c)))
KERNEL_UNIT = $(basename $(notdir $(wildcard test/unit/*_kernels.c)))

# Optimising their emulation of AVX-512 takes far longer than running it, and GCC 12 for Arm crashes
# when it vectorises the plain loops.
$(foreach test,$(KERNEL_UNIT) backward,$(OUT)/test/unit/$(test).o): ISA_FLAGS = -O0 -Wno-psabi

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORE_CPPFLAGS) $(STANDALONE_FLAGS) $(ISA_FLAGS) -c $< -o $@

$(OUT)/libcore.a: $(CORE_SOURCES:%.c=$(OUT)/%.o)
	@rm -f $@
	$(AR) crsT $@ $^

$(OUT)/%: $(OUT)/%.o $(OUT)/libcore.a
	$(CC) $(STANDALONE_FLAGS) $(STANDALONE_LDFLAGS) $^ $(CORE_LIBS) -o $@

# Under AddressSanitizer new memory is all NaN, so a number that was never set spoils the result.
unit: $(UNIT:%=$(OUT)/test/unit/%)
	ASAN_OPTIONS=malloc_fill_byte=255:max_malloc_fill_size=100000000 \
		prove --jobs $(shell nproc) --exec '$(EMULATOR)' $^

unit-arm:
	$(MAKE) unit UNIT='$(KERNEL_UNIT)' FLAVOR=arm CC=aarch64-linux-gnu-gcc \
		CORE_LIBS='-pthread -ldl -lm' CORE_SOURCES='$(wildcard src/base/*.c src/kernel/*.c)' \
		EMULATOR='qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu'

.PHONY: unit unit-arm
-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d)
