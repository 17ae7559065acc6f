# The benchmarks, against a server and a virtual environment of their own.
#   make bench DATASETS=folder                       every script in bench/
#   make bench BENCH=shards BENCH_FLAGS=--full   one of them, at its full size
#   make bench BENCH=classic AVX2=1              our kernels and the peers held to AVX2
#
# DATASETS holds the data sets (DATA is taken by PGXS). MODELS, if set, holds checkpoints that need not be downloaded again.

BENCH = $(sort $(basename $(notdir $(shell grep -l '^if __name__' bench/*.py))))
VENV = build/venv
HELD_TO_AVX2 = TRANSFORMER_KERNELS=avx2 ATEN_CPU_CAPABILITY=avx2 CT2_FORCE_CPU_ISA=AVX2 \
	ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2

$(VENV)/bin/python:
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement bench/requirements.txt || { rm $@; false; }

build/avx2_only.so: bench/avx2_only.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O2 -shared -fPIC $< -o $@

# The variables that hold OpenBLAS to an older CPU would slow the peers.
bench: $(if $(AVX2),build/avx2_only.so) | $(VENV)/bin/python
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u OMP_NUM_THREADS PG_CONFIG=$(PG_CONFIG) \
		$(if $(AVX2),$(HELD_TO_AVX2)) \
		sh -c 'for name in $(BENCH); do \
			tools/private-server run env $(if $(AVX2),LD_PRELOAD=$(CURDIR)/build/avx2_only.so) \
				$(VENV)/bin/python bench/$$name.py $(BENCH_FLAGS) \
				$(if $(DATASETS),--data $(DATASETS)) $(if $(MODELS),--models $(MODELS)) || status=1; \
		done; exit $$status'

.PHONY: bench
