package rules_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// certificateDir returns a folder with a certificate for loopback, and that certificate.
func certificateDir(e *harness.Env) (string, []byte) {
	dir := e.T.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	e.Must(err)
	e.Must(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	e.Must(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return dir, certificate
}

// runWebhook applies the shipped configuration, with a URL in place of its Service.
func runWebhook(e *harness.Env) {
	dir, certificate := certificateDir(e)
	port, err := testcluster.FreePort()
	e.Must(err)
	e.RunManager("--enable-webhook", "--webhook-bind-host=127.0.0.1",
		fmt.Sprint("--webhook-port=", port), "--webhook-cert-dir", dir)
	shipped, err := os.ReadFile(testcluster.RepoPath("config/components/webhook/webhook.yaml"))
	e.Must(err)
	var configuration admissionv1.ValidatingWebhookConfiguration
	e.Must(yaml.UnmarshalStrict(shipped, &configuration))
	target := &configuration.Webhooks[0].ClientConfig
	*target = admissionv1.WebhookClientConfig{
		URL: new(fmt.Sprint("https://127.0.0.1:", port, *target.Service.Path)), CABundle: certificate,
	}
	e.Create(&configuration)
}

type warnings struct{ strings.Builder }

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.WriteString("warning: " + text)
}

// answer returns the API server's refusal of a new rule, and its warnings.
func answer(e *harness.Env, name, fields string) string {
	var said warnings
	config := rest.CopyConfig(e.Config)
	config.WarningHandlerWithContext = &said
	c, err := client.New(config, client.Options{Mapper: e.Client.RESTMapper()})
	e.Must(err)
	if err := c.Create(e.T.Context(), ruleWith(e, name, fields), client.DryRunAll); err != nil {
		return "refused: " + err.Error()
	}
	return said.String()
}

// plan returns the exit code of the plugin's plan, and what it says on one line.
func plan(e *harness.Env, rules ...*unstructured.Unstructured) (code int, words string) {
	var file, output bytes.Buffer
	for _, rule := range rules {
		e.Must(json.NewEncoder(&file).Encode(rule))
		file.WriteString("---\n")
	}
	streams := genericiooptions.IOStreams{In: &file, Out: &output, ErrOut: &output}
	code = cli.Run(e.T.Context(), []string{"plan", "-f", "-", "--kubeconfig", e.Kubeconfig}, streams, clock.RealClock{})
	e.T.Log(&output)
	return code, strings.Join(strings.Fields(output.String()), " ")
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	runWebhook(e)
	const sameTaint = "taint: {key: readiness.k8s.io/first, effect: NoSchedule}"
	const overlapping = sameTaint + ", nodeSelector: {matchLabels: {zone: a}}"
	first, second := newRule("first"), harness.NewRule("first", "second")
	second.Name = "second"
	e.Create(first, second)
	e.Eventually("the webhook is in force", func() error {
		return harness.Want(answer(e, "new", overlapping) != "", "a clash passes")
	})

	contains(e, answer(e, "new", overlapping), "refused: ", `rule "first"`, "use another key")
	contains(e, answer(e, "new", `checks: [{name: kernel, expression: "nod.x"}]`),
		"refused: ", "spec.checks[0].expression", "undeclared reference")
	contains(e, answer(e, "new", overlapping+", dryRun: true"), `warning: rule "first"`)
	contains(e, answer(e, "new", `checks: [{name: a, expression: "true", messageExpression: "node.status.images"}]`),
		"refused: ", "spec.checks[0].messageExpression", "cannot see node.status.images")
	for _, harmless := range []string{
		sameTaint,
		sameTaint + ", nodeSelector: {matchExpressions: [{key: pool, operator: NotIn, values: [first, second]}]}",
		"nodeSelector: {matchLabels: {pool: first}}, taint: {key: readiness.k8s.io/first, effect: NoExecute}",
		"quarantine: {failures: 1}",
		"checks: [{name: a, daemonSets: {selector: {matchLabels: {a: b}}}}]",
	} {
		equal(e, harmless, "", answer(e, "new", harmless))
	}
	moved := second.DeepCopy()
	moved.Spec.NodeSelector = first.Spec.NodeSelector
	contains(e, fmt.Sprint(e.Client.Patch(t.Context(), moved, client.MergeFrom(second))), `rule "first"`)

	// A file that moves one rule out of the next one's way applies, though its second rule alone would not.
	successor := ruleWith(e, "new", sameTaint+", nodeSelector: {matchLabels: {pool: second}}")
	elsewhere := ruleWith(e, "second", sameTaint+", nodeSelector: {matchLabels: {pool: third}}")
	alone, _ := plan(e, successor)
	together, _ := plan(e, elsewhere, successor)
	equal(e, "the exit code of plan", []int{2, 0}, []int{alone, together})

	// While the webhook is down, specs are refused, and the ways out stay open.
	e.AwaitCondition(first.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.Manager.Kill()
	contains(e, answer(e, "new", ""), "refused: ", "failed calling webhook")
	e.Update(first, func() { first.Annotations = map[string]string{v1alpha1.BypassAnnotation: "2100-01-01T00:00:00Z"} })
	e.Must(e.Client.Delete(t.Context(), first))
	e.Update(first, func() { first.Finalizers = nil })
}

func TestHelmHookRenamesARuleBehindTheWebhook(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	runWebhook(e)
	e.Create(newRule("foreign"))
	const foreignTaint = "taint: {key: readiness.k8s.io/foreign, effect: NoSchedule}, "
	const ownTaint = "taint: {key: readiness.k8s.io/a, effect: NoSchedule}, "
	const selector = "nodeSelector: {matchLabels: {a: b}}"
	e.Eventually("the webhook is in force", func() error {
		return harness.Want(strings.Contains(answer(e, "new", foreignTaint+selector), "same taint"), "a clash passes")
	})
	hook := func(name, fields string) error {
		file := filepath.Join(t.TempDir(), "rules.json")
		content, err := json.Marshal([]*unstructured.Unstructured{ruleWith(e, name, fields)})
		e.Must(err)
		e.Must(os.WriteFile(file, content, 0o600))
		output, err := exec.Command(harness.Binary(t, "helm-hook"),
			"--kubeconfig", e.Kubeconfig, "--release=a", "--release-namespace=a", "--rules", file).CombinedOutput()
		return harness.Want(err == nil, "%s", output)
	}
	e.Must(hook("old", ownTaint+selector))
	e.Must(hook("renamed", ownTaint+selector))
	e.AwaitGone(newRule("old"))

	// A clash with someone else's rule leaves the release's rules in force.
	contains(e, fmt.Sprint(hook("clashing", foreignTaint+selector)), `rule "foreign" has the same taint`)
	equal(e, "whether the earlier rule stays", true, e.Rule("renamed").DeletionTimestamp == nil)
}
