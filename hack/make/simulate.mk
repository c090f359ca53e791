SEED ?= 1
STEPS ?= 1000000
# One scenario, which is how a failure is repeated, needs no more than itself.
SIMULATIONS = $(if $(filter 500,$(STEPS)),TestSimulation,TestSimulation|TestARepairSurvivesAKill)

.PHONY: simulate
simulate: ## Run the simulation for STEPS steps from SEED; flags go in ARGS
	go test ./test/simulation -run '$(SIMULATIONS)' -v -count=1 -timeout 0 -seed=$(SEED) -steps=$(STEPS) $(ARGS)
