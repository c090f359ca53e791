// Command demo shows the controller at work on a real control plane. Only the
// kubelets are simulated.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func main() {
	bin := flag.String("bin", "bin", "Directory with the built commands.")
	playground := flag.Bool("playground", false, "Keep the cluster up until Ctrl-C, in place of telling the story.")
	flag.Parse()
	log.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, os.Stdout, *bin, *playground)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\nStopped. The cluster is gone.")
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, bin string, playground bool) error {
	fmt.Fprintln(out, "Starting etcd, kube-apiserver, kube-scheduler and the controller on loopback.")
	cluster, err := testcluster.Start(ctx, testcluster.Options{Scheduler: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := cluster.Install(ctx); err != nil {
		return err
	}
	if err := cluster.AllowTests(ctx); err != nil {
		return err
	}
	if err := cluster.ApplyFiles(ctx, testcluster.RepoPath("config/components/replace/role.yaml")); err != nil {
		return err
	}
	if err := cluster.InstallEvaluations(ctx, testcluster.RepoPath(testcluster.EvaluationCRDFile)); err != nil {
		return err
	}
	_, err = cluster.StartManager(ctx, filepath.Join(bin, "manager"), "--enable-node-readiness-evaluation")
	if err != nil {
		return err
	}
	s := &stage{ctx: ctx, cluster: cluster, out: out, bin: bin}
	if playground {
		s.playground()
	} else {
		s.story()
	}
	return s.err
}
