package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

const managedByLabel = "app.kubernetes.io/managed-by"

func (e *exam) checkCRD(ctx context.Context) (string, error) {
	const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	result := e.client.RuleAPI.Get().AbsPath(crds, v1alpha1.CRDName).Do(ctx)
	err := result.Error()
	if apierrors.IsNotFound(err) || err != nil && errors.Is(e.noRules, cluster.ErrNoCRD) {
		e.find(Problem, "apply the release's crds.yaml", "%s is not installed", v1alpha1.CRDName)
		return "", nil
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err == nil {
		data, _ := result.Raw() // Its error is the one above.
		err = json.Unmarshal(data, &crd)
	}
	if err != nil {
		return "", fmt.Errorf("get the CRD: %w", err)
	}
	manager := crd.Labels[managedByLabel]
	managed := "is managed by " + manager
	if manager == "" {
		managed = "has no " + managedByLabel + " label"
	}
	if release := crd.Annotations["meta.helm.sh/release-name"]; release != "" {
		managed += " (Helm release " + release + ")"
	}
	if crd.DeletionTimestamp != nil {
		e.find(Problem, "let the controller run until the rules are gone, or run 'kubectl readiness cleanup'",
			"the CRD is being deleted, and waits for its rules")
	}
	if missing := missingFields(&crd); len(missing) > 0 {
		fix := "apply the release's crds.yaml before you use any of them"
		if manager != "" && manager != v1alpha1.ControllerName {
			fix = "upgrade it through " + manager + ", which may undo a change made by hand"
		}
		e.find(Warning, fix, "the CRD, which %s, is too old for this release, and drops the fields %s",
			managed, strings.Join(missing, ", "))
	}
	return "the CRD is up to date, and " + managed, nil
}

// missingFields returns the fields of this release's spec that the CRD does not know.
func missingFields(crd *apiextensionsv1.CustomResourceDefinition) []string {
	for _, version := range crd.Spec.Versions {
		hasSchema := version.Schema != nil && version.Schema.OpenAPIV3Schema != nil
		if version.Name == v1alpha1.GroupVersion.Version && hasSchema {
			spec := version.Schema.OpenAPIV3Schema.Properties["spec"]
			return missingIn("spec", spec, reflect.TypeFor[v1alpha1.NodeReadinessRuleSpec]())
		}
	}
	return []string{"version " + v1alpha1.GroupVersion.Version}
}

func missingIn(path string, schema apiextensionsv1.JSONSchemaProps, t reflect.Type) []string {
	switch {
	case t.Kind() == reflect.Pointer:
		return missingIn(path, schema, t.Elem())
	case t.Kind() == reflect.Slice && schema.Items != nil && schema.Items.Schema != nil:
		return missingIn(path+"[]", *schema.Items.Schema, t.Elem())
	case t.Kind() != reflect.Struct || schema.Type != "object" || schema.XPreserveUnknownFields != nil:
		return nil
	}
	var missing []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property, known := schema.Properties[name]; known {
			missing = append(missing, missingIn(path+"."+name, property, field.Type)...)
		} else {
			missing = append(missing, path+"."+name)
		}
	}
	return missing
}

func (e *exam) checkLeader(ctx context.Context) (string, error) {
	leaders, err := e.client.Leaders(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(leaders, func(l cluster.Leader) bool { return l.Live }); i >= 0 {
		return leaders[i].Holder + " is the leader, in namespace " + leaders[i].Namespace, nil
	}
	pods, err := e.unelectedPods(ctx)
	if err != nil {
		return "", err
	}
	switch {
	case len(pods) > 0:
		e.find(Warning, "start it with --leader-elect, so that two replicas cannot both write",
			"pod %s runs without leader election", pods[0])
	case len(leaders) > 0:
		last := slices.MaxFunc(leaders, func(a, b cluster.Leader) int { return a.Renewed.Compare(b.Renewed) })
		fix := lookAtController + " in namespace " + last.Namespace +
			"; meanwhile 'kubectl readiness release' removes taints"
		e.find(Problem, fix, "there is no leader, so no taint is added or removed: the lease was last renewed %s ago",
			screen.Span(e.client.Now().Sub(last.Renewed)))
	default:
		e.find(Problem, "install the controller, or start it with --leader-elect if it runs; "+
			"if you have uninstalled it, run 'kubectl readiness cleanup'",
			"no controller has a lease in this cluster")
	}
	return "", nil
}

// unelectedPods finds none without the right to look.
func (e *exam) unelectedPods(ctx context.Context) ([]cluster.ControllerPod, error) {
	pods, err := e.client.ControllerPods(ctx)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return slices.DeleteFunc(pods, func(pod cluster.ControllerPod) bool { return pod.Elects }), err
}

func (e *exam) checkInstalls(ctx context.Context) (string, error) {
	leaders, err := e.client.Leaders(ctx)
	if err != nil {
		return "", err
	}
	pods, err := e.unelectedPods(ctx)
	var namespaces []string
	for _, pod := range pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	for _, leader := range leaders {
		if leader.Live {
			namespaces = append(namespaces, leader.Namespace)
		}
	}
	if namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) > 1 {
		e.find(Problem, "remove all but one, and keep the CRD and the rules",
			"controllers are running in %d namespaces at once: %s", len(namespaces), strings.Join(namespaces, ", "))
	}
	return "the controller is not installed twice", err
}
