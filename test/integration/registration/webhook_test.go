package registration_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func seesLaterLabel(e *harness.Env) {
	early, late := harness.NewRule("early", "late"), harness.NewRule("late", "late")
	late.Spec.NodeSelector.MatchLabels["added"] = "yes"
	never := harness.NewRule("never", "late")
	never.Spec.NodeSelector.MatchLabels["added"] = "no"
	store(e, early, late, never)
	labelNewNodes(e, "late")

	var node *corev1.Node
	e.Eventually("the webhook is in force", func() error {
		node = admit(e, harness.NewNode("late", "late"))
		return harness.Want(node.Labels["added"] == "yes", "the labels are %v", node.Labels)
	})
	wantTaints(e, node, harness.TaintOf(early), harness.TaintOf(late))
	recorded, err := record.Read(node)
	e.Must(harness.Want(len(recorded.Rules) == 2 && recorded.Rules[record.KeyOf(late.Name, late.UID)].Holds(), "the record is %+v (%v)", recorded, err))
}

// labelNewNodes serves a webhook that gives the new nodes of a pool the label added=yes.
func labelNewNodes(e *harness.Env, pool string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "add", "path": "/metadata/labels/added", "value": "yes"}]`),
		}
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}))
	e.T.Cleanup(server.Close)
	e.Create(&registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "labeller"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "labeller.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects:    new(registrationv1.SideEffectClassNone),
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule: registrationv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"},
				},
			}},
		}},
	})
}
