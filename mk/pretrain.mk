# The built-in model.
#   make pretrain [PRETRAIN_FLAGS=...]   trains it from nothing into models/builtin; it resumes
#   make builtin-fixture                 then renews what the tests compare it with; needs PyTorch

pretrain: build/plain/tools/pretrain
	$< --state build/pretrain-state $(PRETRAIN_FLAGS) models/builtin
	rm -r build/pretrain-state

builtin-fixture: build/plain/tools/brief
	$< 14 1 | python3 tools/builtin_fixture.py

.PHONY: pretrain builtin-fixture
