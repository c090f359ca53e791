package simulation

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/manager"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

// restartDelay is how long a replica stays down, whether it was stopped or lost its lease.
const restartDelay = time.Second

// bindingFlags is needed as controller-runtime binds --kubeconfig to a global variable.
var bindingFlags sync.Mutex

// replica is a pod of the manager. It runs one process after another.
type replica struct {
	name    string
	current atomic.Pointer[process]
}

type process struct {
	connection *apiserver.Client
	terminate  context.CancelFunc
}

func replicaName(i int) string { return fmt.Sprint("manager-", i) }

func (c *cluster) startReplicas() {
	for _, r := range c.replicas {
		c.running.Go(func() {
			for c.ctx.Err() == nil {
				err := r.serve(c)
				c.change(func(world) { c.journal.add("%s exits: %v", r.name, err) })
				time.Sleep(restartDelay)
			}
		})
	}
	if c.settings.Heartbeats {
		c.every(heartbeatInterval, world.beatAll)
	}
	if c.settings.Evaluations {
		c.every(collectInterval, world.collectEvaluations)
	}
	switch {
	case c.pool != nil:
		c.every(upkeep.TickInterval, func(world) {
			if err := c.pool.Tick(); err != nil {
				c.fail(err)
			}
		})
	case c.settings.Tests || c.settings.Replace:
		c.every(tickInterval, world.tick)
	}
}

func (r *replica) serve(c *cluster) error {
	options, err := c.settings.options()
	if err != nil {
		c.fail(err)
		return err
	}
	ctx, terminate := context.WithCancel(c.ctx)
	defer terminate()
	connection := c.server.Connect(r.name, c.settings.reaction())
	// What a process leaves running when it exits must not reach the server.
	defer connection.Cut()
	r.current.Store(&process{connection, terminate})
	return manager.Serve(ctx, options, manager.Environment{
		Config:   &rest.Config{Host: "http://simulation.invalid", Transport: connection},
		Log:      logr.New(&logSink{c, r.name}),
		Registry: prometheus.NewRegistry(),
	})
}

// stop is SIGTERM, or with kill SIGKILL: nothing that the process does from then on has any effect.
func (r *replica) stop(kill bool) {
	if p := r.current.Load(); p != nil {
		if kill {
			p.connection.Cut()
		}
		p.terminate()
	}
}

func (s settings) options() (*manager.Options, error) {
	options, flags := &manager.Options{}, flag.NewFlagSet("manager", flag.ContinueOnError)
	bindingFlags.Lock()
	options.Bind(flags)
	bindingFlags.Unlock()
	return options, flags.Parse([]string{
		"--health-probe-bind-address=0", "--leader-election-namespace=nrr-system",
		fmt.Sprint("--leader-elect=", s.Replicas > 1),
		fmt.Sprint("--node-concurrent-reconciles=", s.Workers),
		fmt.Sprint("--status-node-limit=", s.StatusNodes),
		fmt.Sprint("--kube-api-qps=", s.QPS),
		fmt.Sprint("--enable-node-readiness-evaluation=", s.Evaluations),
	})
}

// reaction is how long a write may lag behind what the manager knows. It covers a Retry-After of a second, and the
// wait for a turn under --kube-api-qps.
func (s settings) reaction() time.Duration {
	if s.QPS > 0 {
		return 3 * time.Second
	}
	return 1200 * time.Millisecond
}
