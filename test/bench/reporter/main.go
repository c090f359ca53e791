// This benchmark measures the reporter's peak resident memory and its API
// requests an hour, against a real API server. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/settings"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// The targets. Impersonation may take twice the requests.
const (
	maxMiB      = 20
	maxRequests = 15
)

func main() {
	bin := flag.String("bin", "bin", "the folder of the built binaries")
	speed := flag.Int("speed", 60, "how many times faster than their defaults the periods run; 1 takes a real hour")
	flag.Parse()
	if err := run(filepath.Join(*bin, "readiness-condition-reporter"), time.Duration(*speed)); err != nil {
		fmt.Fprintln(os.Stderr, "reporter benchmark:", err)
		os.Exit(1)
	}
}

func run(binary string, speed time.Duration) error {
	if speed < 1 {
		return errors.New("-speed must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	cases, stopAgents, err := startAgents(cluster.Dir)
	if err != nil {
		return err
	}
	defer stopAgents()

	b := bench{cluster: cluster, binary: binary, speed: speed}
	results, errs := make([]result, len(cases)), make([]error, len(cases))
	var group sync.WaitGroup
	for i, c := range cases {
		group.Go(func() { results[i], errs[i] = b.measure(ctx, fmt.Sprintf("reporter-%d", i), c) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return report(os.Stdout, speed, results)
}

func report(out io.Writer, speed time.Duration, results []result) (missed error) {
	fmt.Fprintf(out, "The reporter's first hour, start included, run in %s: "+
		"the default periods (%s and %s) are divided by %d.\n",
		time.Hour/speed, settings.DefaultInterval, settings.DefaultHeartbeat, speed)
	fmt.Fprint(out, "Its metrics are scraped at each interval. The API server counts the requests.\n\n")
	fmt.Fprintln(out, "| Reporter | Peak resident memory | Target | API requests an hour | Target | Met |\n"+
		"|---|---:|---:|---:|---:|---|")
	for _, r := range results {
		limit, met := maxRequests, "yes"
		if r.impersonate {
			limit *= 2
		}
		if r.mebibytes > maxMiB || r.requests > limit {
			met, missed = "NO", errors.Join(missed, fmt.Errorf("%s missed a target", r.name))
		}
		fmt.Fprintf(out, "| %s | %.1f MiB | %d MiB | %d | %d | %s |\n",
			r.name, r.mebibytes, maxMiB, r.requests, limit, met)
	}
	return missed
}
