// Command manifests derives the other ways to install from config/. It runs in the
// root of the checkout.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// shippedImage is the manager's repository in config/, the chart and the static pod.
const shippedImage = "ghcr.io/nodereadinesscontroller/node-readiness-controller"

const usage = `usage: manifests generate          write the chart's derived files, its reference and the addon
       manifests build DIR IMAGE   print a kustomization, with IMAGE as the manager's
       manifests minikube IMAGE    print the addon's registrations; IMAGE is registry/path:tag@sha256:digest`

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "generate":
		return errors.Join(writeChartFiles(), writeValuesReference(), writeAddon())
	case len(args) == 3 && args[0] == "build":
		objects, err := build(args[1])
		if err != nil {
			return err
		}
		manifest, err := withImage(objects, args[2])
		if err == nil {
			_, err = os.Stdout.WriteString(manifest)
		}
		return err
	case len(args) == 2 && args[0] == "minikube":
		return printRegistrations(os.Stdout, args[1])
	}
	return errors.New(usage)
}

func build(dir string) (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // As kubectl does: namespaces first, webhooks last.
	objects, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("build %s: %w", dir, err)
	}
	return objects, nil
}

// withImage works on the text, as the addon's image is a template and no valid YAML.
func withImage(objects resmap.ResMap, image string) (string, error) {
	manifest, err := objects.AsYaml()
	if err != nil {
		return "", fmt.Errorf("write YAML: %w", err)
	}
	lines := strings.Split(string(manifest), "\n")
	for i, line := range lines {
		if key, _, found := strings.Cut(line, "image: "+shippedImage+":"); found {
			lines[i] = key + "image: " + image
		}
	}
	return strings.Join(lines, "\n"), nil
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
