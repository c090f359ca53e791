# Generated from config/ by `make generate`. Do not edit.
description: Tests on nodes that are in service. Any other pod preempts them.
preemptionPolicy: Never
value: -1000000
