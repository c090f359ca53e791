package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/resmap"
)

const (
	generatedHeader = "# Generated from config/ by `make generate`. Do not edit.\n"
	// minikube ends each of the three registries with a slash.
	addonImage = "{{.CustomRegistries.NrcController | default .ImageRepository | default .Registries.NrcController}}" +
		"{{.Images.NrcController}}"
)

func writeAddon() error {
	objects, err := build("config/overlays/minikube")
	if err != nil {
		return err
	}
	files := map[string]resmap.ResMap{"crds.yaml": resmap.New(), "nrc.yaml.tmpl": resmap.New()}
	for _, object := range objects.Resources() {
		file := "nrc.yaml.tmpl"
		if object.GetKind() == "CustomResourceDefinition" {
			file = "crds.yaml"
		}
		marks := labels.Set{"kubernetes.io/minikube-addons": "nrc", "addonmanager.kubernetes.io/mode": "Reconcile"}
		err := errors.Join(object.SetLabels(labels.Merge(object.GetLabels(), marks)), files[file].Append(object))
		if err != nil {
			return err
		}
	}
	for file, objects := range files {
		manifest, err := withImage(objects, addonImage)
		if err != nil {
			return err
		}
		if err := writeFile("deploy/addons/nrc/"+file, generatedHeader+manifest); err != nil {
			return err
		}
	}
	return nil
}

const registrations = `// Copy deploy/addons/nrc to the same place in the minikube checkout. Then add:

// deploy/addons/assets.go, in the var block

// NrcAssets assets for the nrc addon
//go:embed nrc/*
NrcAssets embed.FS

// pkg/minikube/assets/addons.go, in the map Addons

"nrc": NewAddon([]*BinAsset{
	MustBinAsset(addons.NrcAssets, "nrc/crds.yaml", vmpath.GuestAddonsDir, "nrc-crds.yaml", "0640"),
	MustBinAsset(addons.NrcAssets, "nrc/nrc.yaml.tmpl", vmpath.GuestAddonsDir, "nrc.yaml", "0640"),
}, false, "nrc", "3rd party (node-readiness-controller)", "", "https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/install.md",
	map[string]string{"NrcController": %q},
	map[string]string{"NrcController": %q},
	nil),

// pkg/addons/config.go, in the slice Addons

{
	name:      "nrc",
	set:       SetBool,
	callbacks: []setFn{EnableOrDisableAddon},
},
`

var pinnedImage = regexp.MustCompile(`^([^/]+)/([^:@]+:[^:@]+@sha256:[0-9a-f]{64})$`)

func printRegistrations(out io.Writer, image string) error {
	parts := pinnedImage.FindStringSubmatch(image)
	if parts == nil {
		return fmt.Errorf("the image is %q: minikube needs registry/path:tag@sha256:digest", image)
	}
	_, err := fmt.Fprintf(out, registrations, parts[2], parts[1])
	return err
}
