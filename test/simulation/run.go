package simulation

import (
	"context"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

// Result is how a run went.
type Result struct {
	// Failure is nil if all went well. Steps counts those that were taken, up to any failure.
	Failure error
	Steps   int
	// Story has the settings, the steps and the manager's writes. It is empty if all went well, unless verbose.
	Story string
	// Checked counts what the model has looked at.
	Checked map[string]int
}

// cluster is a scenario while it runs.
type cluster struct {
	settings settings
	verbose  bool
	server   *apiserver.Server
	replicas []*replica
	// ctx ends with the scenario, or at its first failure, which is then its cause.
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	// The server's lock guards these.
	model *model.Model
	// pool, in a scenario of upkeep, judges in place of the model.
	pool *upkeep.Pool
	// afterWrite, if set, follows each write of the manager that is stored.
	afterWrite func(*apiserver.Request)
	journal    journal
	traffic    traffic

	// These belong to the goroutine that takes the steps.
	backup    *apiserver.Backup
	toNotice  time.Duration
	noticedBy time.Time
}

// Run plays the scenario. It must be called in a bubble of testing/synctest. If verbose, the story also has every
// request, and the manager's log.
func (s Scenario) Run(verbose bool) Result {
	c := newCluster(s.settings, s.pool, verbose)
	c.journal.add("%+v", s.settings)
	var result Result
	for _, next := range s.steps {
		if c.failed() {
			break
		}
		result.Steps++
		c.change(func(world) {
			c.journal.addStep(result.Steps, next.text)
			c.traffic.stepBegan, c.traffic.refused = time.Now(), map[string]int{}
		})
		next.do(c)
		time.Sleep(next.pause)
	}
	c.change(func(world) {
		result.Failure, result.Checked = context.Cause(c.ctx), c.model.Checked
		if result.Failure != nil || verbose {
			result.Story = c.journal.String()
		}
	})
	c.shutDown()
	return result
}

func newCluster(settings settings, pool *upkeep.Setup, verbose bool) *cluster {
	c := &cluster{settings: settings, verbose: verbose}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.server = apiserver.New(apiserver.Config{
		Latency: settings.Latency, PageSize: settings.PageSize, Admit: settings.injectSidecar,
		OnChange: c.changed, OnAnswer: c.answered,
	})
	c.change(func(w world) {
		c.model = model.New(w.Store)
		c.model.Evaluations = settings.Evaluations
		if pool != nil {
			c.pool = upkeep.New(w.Store, *pool, c.journal.add)
			c.pool.Checked = c.model.Checked
		}
	})
	for i := range settings.Replicas {
		c.replicas = append(c.replicas, &replica{name: replicaName(i)})
	}
	return c
}

func (c *cluster) changed(change apiserver.Change) {
	observe := c.model.Observe
	if c.pool != nil {
		observe = c.pool.Observe
	}
	broken := observe(change)
	if c.failed() {
		return
	}
	routine := slices.Contains(
		[]*apiserver.Resource{apiserver.Leases, apiserver.Rules, apiserver.Evaluations}, change.Resource)
	// A verbose story has each request already, once it is answered.
	if change.By != nil && (broken != nil || !routine && !c.verbose) {
		c.journal.add("%s", change.By)
	}
	if broken != nil {
		c.fail(broken)
	}
	if change.By != nil && c.afterWrite != nil {
		c.afterWrite(change.By)
	}
}

func (c *cluster) answered(request *apiserver.Request, answer error) {
	if c.failed() {
		return
	}
	if c.verbose && (request.Resource != apiserver.Leases || answer != nil) {
		c.journal.add("%s: %v", request, answer)
	}
	if c.pool != nil && answer == nil {
		if event := request.Event(); event != nil {
			c.pool.Told(event)
		}
	}
	if err := c.traffic.note(request, answer); err != nil {
		c.fail(err)
	}
}

func (c *cluster) change(do func(world)) {
	c.server.Do(func(store *apiserver.Store) { do(world{store}) })
}

func (c *cluster) count() (counted traffic) {
	c.change(func(world) { counted = c.traffic })
	return counted
}

// after calls f in its own goroutine, unless the scenario has ended by then.
func (c *cluster) after(delay time.Duration, f func()) {
	time.AfterFunc(delay, func() {
		if !c.failed() {
			f()
		}
	})
}

func (c *cluster) every(interval time.Duration, do func(world)) {
	c.change(do)
	c.after(interval, func() { c.every(interval, do) })
}

// fail ends the scenario. Only the first failure counts.
func (c *cluster) fail(err error) { c.end(err) }

func (c *cluster) failed() bool { return c.ctx.Err() != nil }

func (c *cluster) shutDown() {
	c.end(nil)
	c.server.EndFaults()
	c.running.Wait()
	// The bubble's clock stops when Run returns, and goroutines may be waiting for a timer before they end.
	time.Sleep(time.Minute)
	synctest.Wait()
}
