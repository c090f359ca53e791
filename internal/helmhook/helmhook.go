// Package helmhook does for the chart what Helm cannot: update CRDs that it does not own,
// create rules in the release that brings their CRD, and delete them while the controller
// still runs.
package helmhook

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

var crdResource = schema.GroupVersionResource{
	Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
}

// Options says what one run does.
type Options struct {
	kubeconfig, rules  string
	crds               []string
	release, namespace string
	remove             bool
	timeout            time.Duration
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig to use outside a pod.")
	flags.Func("crd", "JSON file with a CRD to create or update. Give it once for each.", func(path string) error {
		o.crds = append(o.crds, path)
		return nil
	})
	flags.StringVar(&o.rules, "rules", "", "JSON file with a list of the release's rules. Its other rules are deleted.")
	flags.BoolVar(&o.remove, "delete-rules", false, "Delete the release's rules, and wait until they are gone.")
	flags.StringVar(&o.release, "release", "", "Name of the release.")
	flags.StringVar(&o.namespace, "release-namespace", "", "Namespace of the release.")
	flags.DurationVar(&o.timeout, "timeout", 4*time.Minute, "When to give up.")
}

// Run writes the CRDs, and then writes or deletes the release's rules.
func Run(ctx context.Context, o Options) error {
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
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()

	for _, path := range o.crds {
		if err := writeCRD(ctx, client.Resource(crdResource), path); err != nil {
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

func writeCRD(ctx context.Context, crds dynamic.ResourceInterface, path string) error {
	var crd unstructured.Unstructured
	if err := readJSON(path, &crd); err != nil {
		return err
	}
	return write(ctx, crds, &crd, func(*unstructured.Unstructured) error { return nil })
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
