// Package evaluation_test checks evaluations, start-up times and the commands that read them, with the real manager.
package evaluation_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

type (
	evaluation = v1alpha1.NodeReadinessEvaluation
	status     = v1alpha1.NodeReadinessEvaluationStatus
	labels     = map[string]string
)

const (
	yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	// lull is how long a test looks on to show that something does not happen.
	lull   = 2 * time.Second
	enable = "--enable-node-readiness-evaluation"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("COLUMNS") // Sentences are looked for whole.
	harness.Main(m)
}

// env is a cluster whose manager runs behind a proxy that notes its requests.
type env struct {
	*harness.Env
	requests *requests
}

type requests struct {
	mu   sync.Mutex
	seen []string
}

func newEnv(t *testing.T, options testcluster.Options) env {
	t.Parallel()
	return env{harness.New(t, options), &requests{}}
}

func (e env) installCRD() {
	e.Must(e.InstallEvaluations(e.T.Context(), testcluster.RepoPath(testcluster.EvaluationCRDFile)))
}

func (e env) run(args ...string) *testcluster.Manager {
	return e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		e.requests.mu.Lock()
		e.requests.seen = append(e.requests.seen, r.Method+" "+r.URL.Path)
		e.requests.mu.Unlock()
		apiServer.ServeHTTP(w, r)
	}, args...)
}

// sent returns the manager's requests that have these words in their method and path.
func (e env) sent(words ...string) []string {
	e.requests.mu.Lock()
	defer e.requests.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.requests.seen), func(request string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(request, word) })
	})
}

// writes counts the status updates of a node's evaluation.
func (e env) writes(node string) int {
	return len(e.sent("PUT", v1alpha1.EvaluationResource+"/"+node+"/status"))
}

func (e env) wantNoWrite(node string, before int) {
	e.T.Helper()
	e.Consistently("the evaluation of "+node+" is not written", lull, func() error {
		return harness.Want(e.writes(node) == before, "%d writes became %d", before, e.writes(node))
	})
}

// await returns a node's evaluation once it passes the check.
func (e env) await(node, what string, check func(*evaluation) bool) *evaluation {
	e.T.Helper()
	var found *evaluation
	e.Eventually("the evaluation of "+node+" "+what, func() error {
		found = &evaluation{}
		if err := e.Client.Get(e.T.Context(), client.ObjectKey{Name: node}, found); err != nil {
			return err
		}
		encoded, _ := json.Marshal(found)
		return harness.Want(check(found), "it is %.3000s", encoded)
	})
	return found
}

func (e env) awaitState(node string, state v1alpha1.NodeState) status {
	e.T.Helper()
	return e.await(node, "is "+string(state), func(found *evaluation) bool { return found.Status.State == state }).Status
}

func (e env) held(node string) status {
	e.T.Helper()
	return e.awaitState(node, "NotAvailable")
}

func (e env) released(node string) status {
	e.T.Helper()
	return e.awaitState(node, "Available")
}

func (e env) awaitHistory(node string, want ...string) []v1alpha1.HistoryEntry {
	e.T.Helper()
	return e.await(node, fmt.Sprint("has the history ", want), func(found *evaluation) bool {
		return slices.EqualFunc(found.Status.History, want, func(entry v1alpha1.HistoryEntry, reason string) bool {
			return entry.Reason == reason
		})
	}).Status.History
}

// newRule selects the pool of its own name.
func newRule(name string) *harness.Rule { return harness.NewRule(name, name) }

// join creates a rule and then a node of its name, and waits until the one holds the other.
func (e env) join(rule *harness.Rule) *corev1.Node {
	e.T.Helper()
	node := harness.NewNode(rule.Name, rule.Name)
	node.Status.NodeInfo.BootID = "first"
	e.Create(rule, node)
	e.AwaitHeld(node.Name, rule)
	return node
}

func (e env) set(node, condition string, value corev1.ConditionStatus) {
	e.T.Helper()
	e.Must(e.SetConditions(e.T.Context(), node, testcluster.Condition(condition, value)))
}

func (e env) annotate(name, key, value string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

// nextSecond lets a stored time differ from those before it.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

// plugin runs a command, checks its exit code, and returns both streams.
func (e env) plugin(code int, args ...string) (out, errOut string) {
	e.T.Helper()
	var stdout, stderr bytes.Buffer
	streams := genericiooptions.IOStreams{In: strings.NewReader(""), Out: &stdout, ErrOut: &stderr}
	got := cli.Run(e.T.Context(), append(args, "--kubeconfig", e.Kubeconfig), streams, clock.RealClock{})
	e.T.Logf("$ %q\n%s%s", args, &stdout, &stderr)
	e.Must(harness.Want(got == code, "%q exited with %d, want %d", args, got, code))
	return stdout.String(), stderr.String()
}

func (e env) refuses(words string, args ...string) {
	e.T.Helper()
	_, errOut := e.plugin(1, args...)
	e.contains(errOut, words)
}

func report[T any](e env, args ...string) (decoded T) {
	e.T.Helper()
	out, _ := e.plugin(0, append(args, "-o", "json")...)
	e.Must(json.Unmarshal([]byte(out), &decoded))
	return decoded
}

func equal[T any](e env, what string, want, got T, options ...cmp.Option) {
	e.T.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		e.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// contains takes any run of spaces for one.
func (e env) contains(text string, parts ...string) {
	e.T.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			e.T.Errorf("%q does not say %q", text, part)
		}
	}
}

// TestUnderOneManager runs the cases that keep to names of their own.
func TestUnderOneManager(t *testing.T) {
	e := newEnv(t, testcluster.Options{Scheduler: true})
	e.installCRD()
	e.Must(e.AllowTests(t.Context()))
	e.run(enable)
	for name, test := range map[string]func(env){
		"fields": testFields, "listed rules": testListedRules, "adopted and settling": testAdoptedAndSettling,
		"writes follow change": testWritesFollowChange, "repair": testRepair, "recreated node": testRecreatedNode,
		"history": testHistory, "history is bounded": testHistoryIsBounded,
		"release of a node": testReleaseOfANode, "release of a rule": testReleaseOfARule,
		"continuous start-up":    testStartup(v1alpha1.EnforcementModeContinuous),
		"bootstrap start-up":     testStartup(v1alpha1.EnforcementModeBootstrapOnly),
		"no start-up":            testNoStartup,
		"start-up ended by hand": testStartupEndedByHand, "start-up ended by a deadline": testStartupEndedByDeadline,
		"history of a reused name": testHistoryOfAReusedName, "history of a replaced node": testHistoryOfAReplacedNode,
		"holds by cause": testHoldsByCause, "reboots and messages": testRebootsAndMessages,
		"an overdue node has failed": testAnOverdueNodeHasFailed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env{e.For(t), e.requests})
		})
	}
}
