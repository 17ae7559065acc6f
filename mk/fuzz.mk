# libFuzzer on the targets in test/fuzz, under ASan and UBSan.
#   make fuzz                          a short, seeded run of each
#   make fuzz-NAME                     the same for test/fuzz/NAME.c
#   make fuzz FUZZ_SECONDS=600         a long run, which keeps its corpus in build/fuzz
#
# A target names its first inputs in a line of the form "// seeds: GLOB...".

FUZZERS = $(patsubst test/fuzz/%.c,fuzz-%,$(wildcard test/fuzz/*.c))
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=20000 -max_total_time=8)
FLAGS_fuzz = $(FLAGS_asan) -fsanitize=fuzzer-no-link

build/fuzz/test/fuzz/%: STANDALONE_LDFLAGS = -fsanitize=fuzzer

fuzz: $(FUZZERS)

fuzzers:
	@$(MAKE) -s FLAVOR=fuzz CC=clang $(FUZZERS:fuzz-%=build/fuzz/test/fuzz/%)

$(FUZZERS): fuzz-%: fuzzers
	@tools/fuzz $* $(FUZZ_LENGTH)

.PHONY: fuzz fuzzers $(FUZZERS)
