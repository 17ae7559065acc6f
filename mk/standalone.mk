# Programs over the server-free core: build/$(FLAVOR)/<path> from any <path>.c.
#   make unit                 the tests in test/unit
#   make unit FLAVOR=asan     the same under a sanitizer (asan, tsan)

FLAVOR ?= plain
OUT = build/$(FLAVOR)
FLAGS_asan = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_tsan = -O1 -fsanitize=thread
STANDALONE_FLAGS = $(CORE_CFLAGS) -g $(FLAGS_$(FLAVOR))
UNIT_TESTS = $(patsubst %.c,$(OUT)/%,$(wildcard test/unit/*.c))

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORE_CPPFLAGS) $(STANDALONE_FLAGS) $(ISA_FLAGS) -c $< -o $@

$(OUT)/libcore.a: $(CORE_SOURCES:%.c=$(OUT)/%.o)
	@rm -f $@
	$(AR) crsT $@ $^

$(OUT)/%: $(OUT)/%.o $(OUT)/libcore.a
	$(CC) $(STANDALONE_FLAGS) $(STANDALONE_LDFLAGS) $^ $(CORE_LIBS) -o $@

unit: $(UNIT_TESTS)
	prove --exec '' $^

.PHONY: unit
-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d)
