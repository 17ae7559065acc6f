# Trains the built-in model from nothing and writes it to models/builtin. If stopped, it resumes.
#   make pretrain [PRETRAIN_FLAGS='--steps 2000']

pretrain: build/plain/tools/pretrain
	$< --state build/pretrain-state $(PRETRAIN_FLAGS) models/builtin
	rm -r build/pretrain-state

.PHONY: pretrain
