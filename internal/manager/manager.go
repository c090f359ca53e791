// Package manager wires the controller's parts into one process.
package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/evaluation"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/node"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/rule"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/startup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/tasks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// parts are the pieces of a running manager.
type parts struct {
	*Options
	log      logr.Logger
	config   *rest.Config
	requests *connection
	watches  *connection
	metadata metadata.Interface
	lease    *lease.Lease
	rules    *rulecache.Cache
	nodes    *node.Controller
	events   *events.Recorder
	metrics  *metrics.Metrics
	counts   *counts.Store
	sweeps   *sweep.Tracker
	synced   atomic.Bool
	tasks    *tasks.Controller
	statuses *rule.Controller
	startups *startup.Tracker
	rights   *rights.Checker
}

// Environment is what a manager takes from the process around it.
type Environment struct {
	Config   *rest.Config
	Log      logr.Logger
	Registry prometheus.Registerer
}

// Run sets the process up, and serves in it.
func Run(ctx context.Context, options *Options) error {
	logger := zap.New(zap.UseFlagOptions(&options.zap))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	logger.Info("Starting node-readiness-controller", "version", version.String())
	memory.Tune(logger)
	if options.pprofAddress == "" || options.pprofAddress == "0" {
		runtime.MemProfileRate = 0 // The samples would take 2 MiB, and nobody could read them.
	}
	cluster, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("find a cluster: %w; outside a pod, pass --kubeconfig or set KUBECONFIG", err)
	}
	return Serve(ctx, options, Environment{Config: cluster, Log: logger, Registry: ctrlmetrics.Registry})
}

// Serve runs the controller until the context ends or the lease is lost. One process may serve several.
func Serve(ctx context.Context, options *Options, env Environment) error {
	p := &parts{Options: options, log: env.Log, counts: counts.NewStore(), sweeps: sweep.NewTracker()}
	if err := p.build(env); err != nil {
		return err
	}
	mgr, err := p.newManager(ctx)
	if err != nil {
		return err
	}
	if p.nodeReadinessEvaluation {
		evaluations := p.newEvaluations()
		defer evaluations.Close()
		if err := mgr.Add(evaluations); err != nil {
			return err
		}
	}
	// Events outlive the manager, to report its last writes.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var sender sync.WaitGroup
	sender.Go(func() { p.events.Run(sending) })
	defer sender.Wait()
	defer stopSending()

	return mgr.Start(ctx)
}

func (p *parts) build(env Environment) (err error) {
	hostname, _ := os.Hostname() // The UUID alone makes the identity unique.
	identity := hostname + "_" + string(uuid.NewUUID())
	if p.config, p.lease, err = p.connect(env.Config, identity); err != nil {
		return err
	}
	if p.requests, err = dial(p.config); err != nil {
		return err
	}
	if p.watches, err = dial(ownConnection(p.config)); err != nil {
		return err
	}
	if p.metadata, err = metadata.NewForConfigAndClient(p.config, p.requests.http); err != nil {
		return fmt.Errorf("create the client for metadata: %w", err)
	}
	if p.rules, err = rulecache.New(p.config, p.requests.http, p.diagnose(rulesResource)); err != nil {
		return err
	}
	p.metrics, err = metrics.New(env.Registry, metrics.Options{
		Counts: p.counts, Complete: p.sweeps.DoneOnce, NodeStates: p.nodeStateMetrics,
		Leading: func() bool { return p.synced.Load() && p.lease.Held() },
	})
	if err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	p.events = events.New(p.requests, identity, p.log, p.metrics.EventsDropped.Inc)
	p.buildControllers()
	return nil
}

// withReadinessAPI is a check.Client.
type withReadinessAPI struct {
	kubernetes.Interface
	readiness rest.Interface
}

func (c withReadinessAPI) ReadinessAPI() rest.Interface { return c.readiness }

func (p *parts) buildControllers() {
	p.rights = rights.NewChecker(p.requests, func(rule *gate.Rule) []rights.Need { return p.tasks.Needs(rule) },
		p.rules.Announce)
	p.nodes = node.New(node.Config{
		Client: p.requests.nodes, NodeWatch: p.watches.nodes, Watches: withReadinessAPI{p.watches, p.rules.Client},
		Rules: p.rules, Counts: p.counts, Sweeps: p.sweeps, Events: p.events, Metrics: p.metrics,
		Lease: p.lease, Workers: p.nodeWorkers, OnHealth: p.diagnose(nodesResource),
		OnRules: func(rules []*gate.Rule) {
			p.rights.Track(rules)
			p.tasks.Review()
		},
	})
	p.statuses = &rule.Controller{
		Rules: p.rules, Counts: p.counts, Sweeps: p.sweeps, Events: p.events, Metrics: p.metrics, Lease: p.lease,
		Workers: p.ruleWorkers, NodeLimit: p.statusNodeLimit, Proven: p.nodes.Proven,
		Problems: func(rule *gate.Rule) []gate.Problem {
			return slices.Concat(p.nodes.Problems(rule), p.rights.Problems(rule), p.tasks.Problems(rule))
		},
	}
	p.tasks = tasks.New(tasks.Config{
		Client: withReadinessAPI{p.requests, p.rules.Client}, Metadata: p.metadata, Gate: p.nodes, Rules: p.rules,
		Budgets: p.statuses, Counts: p.counts, Rights: p.rights, Sweeps: p.sweeps, Events: p.events, Metrics: p.metrics,
		Lease: p.lease, Log: p.log.WithName("tasks"), Retention: p.taskRetention,
	})
	p.nodes.Tasks = p.tasks
	p.statuses.Unfinished = p.tasks.Unfinished
	p.startups = startup.NewTracker(p.metrics)
	p.nodes.AddObserver(p.tasks)
	p.nodes.AddObserver(p.metrics.Unclaimed)
	p.nodes.AddObserver(p.startups)
}

func (p *parts) newEvaluations() *evaluation.Controller {
	evaluations := evaluation.New(evaluation.Config{
		Client: p.rules.Client, Metadata: p.metadata, Lease: p.lease, Log: p.log.WithName("evaluation"),
	})
	p.startups.SetListener(evaluations.Observe)
	p.events.SetListener(evaluations.Record)
	p.nodes.AddObserver(evaluations)
	return evaluations
}

func (p *parts) newManager(ctx context.Context) (manager.Manager, error) {
	mgr, err := p.newRuntime(ctx)
	if err != nil {
		return nil, err
	}
	return mgr, errors.Join(
		mgr.Add(&caches{parts: p, stopping: ctx.Done()}),
		mgr.AddHealthzCheck("healthz", func(*http.Request) error { return nil }),
		mgr.AddReadyzCheck("caches", p.checkSynced),
		mgr.Add(&lease.Guard{
			Client: p.requests, Namespace: p.lease.Namespace, Events: p.events, Log: p.log,
			Found: p.metrics.DuplicateInstalls.Set,
		}),
		p.nodes.Register(mgr),
		p.statuses.Register(mgr),
		mgr.Add(p.rights),
		p.tasks.Register(mgr),
	)
}
