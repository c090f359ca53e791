SEED ?= 1
STEPS ?= 1000000

.PHONY: simulate
simulate: ## Run the simulation for STEPS steps from SEED; flags go in ARGS
	go test ./test/simulation -run TestSimulation -v -count=1 -timeout 0 -seed=$(SEED) -steps=$(STEPS) $(ARGS)
