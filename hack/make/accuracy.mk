MACHINES ?= 100000
MONTHS ?= 5

.PHONY: accuracy
accuracy: ## Measure the verdicts against a hidden truth, over MACHINES machines in each world and MONTHS months, from SEED
	go test ./test/simulation/fleets -v -count=1 -timeout 0 -seed=$(SEED) -machines=$(MACHINES) -months=$(MONTHS) $(ARGS)
