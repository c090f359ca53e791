package main

import (
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const chartDir = "charts/node-readiness-controller/"

// writeChartFiles gives the templates the objects of config/ that they are built on:
// the CRDs whole, and the others without kind and metadata, which depend on the release.
func writeChartFiles() error {
	objects, err := build("hack/manifests/chart")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(chartDir + "files"); err != nil {
		return err
	}
	for _, object := range objects.Resources() {
		name := chartFileName(object)
		if name == "" {
			continue
		}
		fields, err := object.Map()
		if err != nil {
			return fmt.Errorf("read %s: %w", object.CurId(), err)
		}
		if object.GetKind() != "CustomResourceDefinition" {
			delete(fields, "apiVersion")
			delete(fields, "kind")
			delete(fields, "metadata")
		}
		content, err := yaml.Marshal(fields)
		if err != nil {
			return fmt.Errorf("write %s: %w", object.CurId(), err)
		}
		if err := writeFile(chartDir+"files/"+name+".yaml", generatedHeader+string(content)); err != nil {
			return err
		}
	}
	return nil
}

// chartFileName is empty for an object that the templates write by themselves.
func chartFileName(object *resource.Resource) string {
	name := strings.TrimPrefix(object.GetName(), "nrr-")
	switch object.GetKind() {
	case "CustomResourceDefinition":
		return map[string]string{
			v1alpha1.CRDName: "crd", v1alpha1.EvaluationCRDName: "evaluation-crd", v1alpha1.TaskCRDName: "task-crd",
		}[name]
	case "MutatingAdmissionPolicyBinding":
		return name + "-binding"
	case "ClusterRole", "Role", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicy",
		"ServiceMonitor", "PrometheusRule", "ConfigMap", "ResourceQuota", "PriorityClass":
		return name
	case "Certificate":
		if name == "ca" {
			return name
		}
	}
	return ""
}
