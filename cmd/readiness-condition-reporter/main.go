// The reporter probes a local agent, and writes the result as one condition of a Node.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/condition"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/settings"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// Exit codes.
const (
	exitNotWritten  = 1
	exitBadSettings = 2
	exitUnhealthy   = 3
)

func main() {
	// The runtime keeps caches for each CPU, and by default lets a heap of any size
	// grow to 4 MiB. This program does little, on machines that may have hundreds of CPUs.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(40)

	code, err := run()
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, "readiness-condition-reporter:", text.Plain(err.Error(), 2048))
	}
	os.Exit(code)
}

func run() (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	s, err := settings.Parse(os.Args[1:], os.Getenv)
	switch {
	case errors.Is(err, flag.ErrHelp):
		settings.PrintHelp(os.Stdout)
		return 0, nil
	case errors.Is(err, settings.ErrVersion):
		fmt.Fprintln(os.Stdout, version.String())
		return 0, nil
	case err != nil:
		return exitBadSettings, err
	}
	writer, err := connect(s)
	if err != nil {
		return exitBadSettings, err
	}
	for _, warning := range s.Warnings {
		klog.Warning(warning)
	}
	r := reporter.New(s, writer)
	if !s.Once {
		r.Run(ctx)
		return 0, nil
	}
	switch healthy, err := r.Once(ctx); {
	case err != nil:
		return exitNotWritten, err
	case !healthy:
		return exitUnhealthy, nil
	}
	return 0, nil
}

func connect(s settings.Settings) (*condition.Writer, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to report to: " +
			"set --kubeconfig or KUBECONFIG, or run in a pod with a service account token")
	}
	if err != nil {
		return nil, fmt.Errorf("load --kubeconfig: %w", err)
	}
	return condition.NewWriter(config, s.Node, s.ConditionType, s.Impersonate)
}
