// Command helmhook is /helm-hook in the manager's image. The chart's Jobs run it for
// what Helm cannot do: update a CRD that it does not own, create rules in the release
// that brings their CRD, and delete them while the controller still runs.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

type options struct {
	kubeconfig, crd, rules string
	release, namespace     string
	remove                 bool
	timeout                time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig to use outside a pod.")
	flag.StringVar(&o.crd, "crd", "", "JSON file with the CRD to create or update.")
	flag.StringVar(&o.rules, "rules", "", "JSON file with a list of the release's rules. Its other rules are deleted.")
	flag.BoolVar(&o.remove, "delete-rules", false, "Delete the release's rules, and wait until they are gone.")
	flag.StringVar(&o.release, "release", "", "Name of the release.")
	flag.StringVar(&o.namespace, "release-namespace", "", "Namespace of the release.")
	flag.DurationVar(&o.timeout, "timeout", 4*time.Minute, "When to give up.")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	if o.release == "" || o.namespace == "" {
		return errors.New("--release and --release-namespace are required")
	}
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return fmt.Errorf("find the cluster: %w", err)
	}
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("create the client: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), o.timeout)
	defer cancel()

	if o.crd != "" {
		crds := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
		var crd unstructured.Unstructured
		if err := readJSON(o.crd, &crd); err != nil {
			return err
		}
		if err := write(ctx, crds, &crd, func(*unstructured.Unstructured) error { return nil }); err != nil {
			return err
		}
	}
	r := release{name: o.release, namespace: o.namespace, rules: client.Resource(ruleResource)}
	switch {
	case o.remove:
		return r.remove(ctx)
	case o.rules != "":
		var wanted []*unstructured.Unstructured
		if err := readJSON(o.rules, &wanted); err != nil {
			return err
		}
		return r.sync(ctx, wanted)
	}
	return nil
}

func readJSON[T any](path string, into *T) error {
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
