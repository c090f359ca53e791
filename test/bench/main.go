// Command bench measures the manager against a floor: a bare watcher that sends one
// unconditional patch for each change. docs/performance.md gives the method. It reads
// memory and CPU from /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

type options struct {
	bin, plot, profiles, managerArgs, cgroup string
	nodes, rules, runs                       int
	cases                                    []string
	// floorWorkers is how many requests the floor has in flight. ruleGap is the pause after each rule is created.
	floorWorkers int
	ruleGap      time.Duration
	// A case sets these if it needs kube-scheduler, or nodes that register with the first rule's taint.
	scheduler, startUpTaint bool
	// readsHeap has the manager serve its profiles.
	readsHeap bool
	// asInPod gives the manager the limit that it would derive in its pod.
	asInPod bool
	// apiServerArgs are added to kube-apiserver's flags.
	apiServerArgs []string
}

var allCases = []string{
	"burst", "single", "idle", "sweep", "recovery", "plugin", "scale", "daemonset", "daemonsets", "test", "churn",
	"slices", "missing", "rules", "annotations", "steady", "plan", "evaluation", "retests", "everything", "pairs",
	"onebyone",
}

// apart are the cases that have a cluster of their own, and need no burst.
var apart = map[string]func(context.Context, options, *table) error{
	"daemonset": runDaemonSet, "daemonsets": runDaemonSets, "test": runNodeTests, "churn": runChurn,
	"slices": runSlices, "missing": runMissingDaemonSets, "rules": runManyRules, "annotations": runLargeAnnotations,
	"steady": runSteady, "plan": runPlan, "evaluation": runEvaluation,
	"retests": runRetests, "everything": runEverything, "pairs": runPairs, "onebyone": runOneByOne,
}

func (o options) has(name string) bool { return slices.Contains(o.cases, name) }

func main() {
	o := options{floorWorkers: managerWorkers}
	flag.StringVar(&o.bin, "bin", "bin", "Folder with the built commands.")
	flag.IntVar(&o.nodes, "nodes", 5000, "Nodes in the cluster; at least 100. The other loads scale with it.")
	flag.IntVar(&o.rules, "rules", 10, "Rules, each of which selects every node.")
	flag.IntVar(&o.runs, "runs", 3, "Runs of the roll-out and the burst, each after one of the floor. Medians count.")
	flag.StringVar(&o.profiles, "profile", "", "Folder for profiles. Taking them changes the results.")
	flag.StringVar(&o.plot, "plot", "", "SVG file for the plot of the scale case.")
	flag.StringVar(&o.managerArgs, "manager-args", "", "More flags for the manager.")
	flag.StringVar(&o.cgroup, "cgroup", "",
		"Folder of a cgroup whose memory limit is the pod's. The cases retests, everything and pairs run the manager in it.")
	cases := flag.String("cases", strings.Join(allCases, ","),
		"Cases to run. Those up to scale also run burst.")
	flag.Parse()
	o.cases = strings.Split(*cases, ",")
	log.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.nodes < 100 || o.rules < 1 || o.runs < 1 {
		return errors.New("use at least 100 nodes, 1 rule and 1 run")
	}
	for _, name := range o.cases {
		if !slices.Contains(allCases, name) {
			return fmt.Errorf("there is no case %q: use some of %v", name, allCases)
		}
	}
	table := newTable()
	defer table.print(os.Stdout)
	if slices.ContainsFunc(o.cases, func(name string) bool { return apart[name] == nil }) {
		full, err := runConditions(ctx, o, table)
		if err != nil {
			return err
		}
		if o.has("scale") {
			if err := runScale(ctx, o, full, table); err != nil {
				return err
			}
		}
	}
	for _, name := range o.cases {
		if runApart := apart[name]; runApart != nil {
			if err := runApart(ctx, o, table); err != nil {
				return err
			}
		}
	}
	return table.missed()
}
