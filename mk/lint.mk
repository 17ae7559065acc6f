# Formatting, warnings and static analysis.
#   make lint                        every file
#   make lint FILES='src/nn/*.c'     only these
#   make format [FILES=...]          rewrite C and Python in the project's layout

FILES = demo test-all $(shell find .ci bench src test tools -type f -not -path "*/fixtures/*")
LINTED = $(wildcard $(FILES))
LINTED_C = $(filter %.c %.h,$(LINTED))
LINTED_PYTHON = $(filter %.py,$(LINTED))
LINTED_SHELL = $(shell grep -slE '^.!/.*(/|env )(ba)?sh$$|^. shellcheck shell=' /dev/null \
	$(LINTED))
TYPED_PYTHON = $(filter-out test/% t/%,$(LINTED_PYTHON))

LINT_FLAGS = -std=gnu11 -Wall -Wextra $(subst -I/,-isystem /,$(PG_CPPFLAGS)) \
	-isystem $(includedir_server) $(ISA_FLAGS) $(if $(filter src/pg/%,$<),-Wno-unused-parameter)

# By default the analyser follows paths for ten times as long, mostly round numeric loops.
TIDY_FLAGS = -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=20000

# A stamp for each file, so that make runs them side by side and skips what has not changed.
build/lint/%.o: %.c .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LINT_FLAGS) $(TIDY_FLAGS)
	@$(CC) $(LINT_FLAGS) -O1 -Werror -MMD -MP -c $< -o $@

lint: lint-layout lint-c lint-python lint-shell

lint-layout:
	@$(if $(LINTED_C),clang-format --dry-run -Werror $(LINTED_C))
	@$(if $(LINTED_PYTHON),ruff format --quiet --check $(LINTED_PYTHON))

lint-c: $(patsubst %.c,build/lint/%.o,$(filter %.c,$(LINTED)))

# Scripts import their neighbours, so each folder is a program of its own.
lint-python:
	@$(if $(LINTED_PYTHON),ruff check --quiet $(LINTED_PYTHON))
	@$(foreach folder,$(sort $(dir $(TYPED_PYTHON))),mypy --no-error-summary \
		$(foreach file,$(TYPED_PYTHON),$(if $(filter $(folder),$(dir $(file))),$(file))) &&) true

lint-shell:
	@$(if $(LINTED_SHELL),shellcheck --external-sources $(LINTED_SHELL))

format:
	$(if $(LINTED_C),clang-format -i $(LINTED_C))
	$(if $(LINTED_PYTHON),ruff format --quiet $(LINTED_PYTHON))

.PHONY: lint lint-layout lint-c lint-python lint-shell format
-include $(wildcard build/lint/*/*.d build/lint/*/*/*.d)
