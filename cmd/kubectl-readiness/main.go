// Command kubectl-readiness is the kubectl plugin: it says why a node is held, and
// what a rule would do.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The same ways to log in as kubectl.
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli"
)

func main() {
	// The libraries would log what the commands report, and without making it safe to show.
	klog.SetLogger(logr.Discard())
	args := os.Args[1:]
	// kubectl asks a program of this name for completions, so a link to this one will do.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(cli.Run(context.Background(), args, streams, clock.RealClock{}))
}
