// Package fleets measures how right the product's verdicts are, over more machines than the simulation of the whole
// manager can run. It drives the pure code of the gate, the limiter and tasks in a closed loop, and models only the API
// server, kubelets, jobs and remediators. Nothing is looked at again without a cause that the manager has too, so a
// missing wake-up shows as a node that is stuck. docs/accuracy.md has the figures.
package fleets
