// Package minikube renders the addon's template as minikube does, for tests.
package minikube

import (
	"cmp"
	"strings"
	"text/template"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// Images holds the addon's registration, and a user's overrides.
type Images struct {
	Image, Registry                 string
	ImageRepository, CustomRegistry string
}

// Render returns the manifest that minikube would apply.
func Render(images Images) (string, error) {
	const file, key = "nrc.yaml.tmpl", "NrcController"
	functions := template.FuncMap{"default": func(fallback, value string) string { return cmp.Or(value, fallback) }}
	addon, err := template.New(file).Funcs(functions).ParseFiles(testcluster.RepoPath("deploy/addons/nrc", file))
	if err != nil {
		return "", err
	}
	slashed := func(registry string) string {
		if registry == "" {
			return ""
		}
		return registry + "/"
	}
	var manifest strings.Builder
	err = addon.Execute(&manifest, struct {
		Images, Registries, CustomRegistries map[string]string
		ImageRepository                      string
	}{
		map[string]string{key: images.Image}, map[string]string{key: slashed(images.Registry)},
		map[string]string{key: slashed(images.CustomRegistry)}, slashed(images.ImageRepository),
	})
	return manifest.String(), err
}
