// Command manager keeps a taint on each node until it meets its NodeReadinessRules.
package main

import (
	"flag"
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/manager"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

func main() {
	var options manager.Options
	options.Bind(flag.CommandLine)
	flag.Parse()
	if options.Version {
		fmt.Fprintln(os.Stdout, version.String())
		return
	}
	if flag.NArg() > 0 {
		// The flag package would silently drop all flags after it.
		exit(2, fmt.Errorf("unexpected argument %q: write a flag's value as --flag=value", flag.Arg(0)))
	}
	if err := options.Validate(); err != nil {
		exit(2, err)
	}
	if err := manager.Run(signals.SetupSignalHandler(), &options); err != nil {
		exit(1, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "manager:", err)
	os.Exit(code)
}
