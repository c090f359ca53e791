package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AsStored returns a PodTemplate with the API server's defaults, which are part of its digest. Without them, one that
// is unchanged would seem to void every failure. It stores nothing.
func (c *Client) AsStored(ctx context.Context, given corev1.PodTemplate) corev1.PodTemplate {
	templates := c.CoreV1().PodTemplates(given.Namespace)
	trial := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "dry-run-"}, Template: given.Template}
	if accepted, err := templates.Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err == nil {
		given.Template = accepted.Template
		return given
	}
	// Without a dry run, a field that the file lacks cannot be told from a default.
	stored, err := templates.Get(ctx, given.Name, metav1.GetOptions{})
	if err == nil && equality.Semantic.DeepDerivative(given.Template, stored.Template) {
		return *stored
	}
	return given
}
