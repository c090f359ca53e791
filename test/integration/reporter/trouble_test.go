package reporter

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	const good = "--node-name=n --condition-type=example.com/Up --check-file=/ "
	for args, want := range map[string]struct {
		code    int
		pattern string
	}{
		"--help":                     {0, `(?s)--check-interval duration +CHECK_INTERVAL\n.*default 30s.*-vmodule`},
		"--version":                  {0, `^\S+\n$`},
		"":                           {2, `^.*NODE_NAME.*\n$`},
		good + "--check-tcp=h:1":     {2, `^.*CHECK_TCP.*CHECK_FILE.*\n$`},
		good:                         {2, `^.*no cluster.*--kubeconfig.*\n$`},
		good + "--kubeconfig=absent": {2, `^.*--kubeconfig.*absent.*\n$`},
	} {
		cmd := exec.Command(harness.Binary(t, command), strings.Fields(args)...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		output, _ := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != want.code || !regexp.MustCompile(want.pattern).Match(output) {
			t.Errorf("%q gave code %d and %q, want %+v", args, code, output, want)
		}
	}
}

func TestTrouble(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	for name, test := range map[string]func(*rig){
		"missing-rights":            namesMissingRights,
		"update-alone":              worksWithUpdateAlone,
		"missing-impersonation":     namesMissingImpersonation,
		"constrained-impersonation": impersonatesWithConstraints,
		"missing-node":              waitsForItsNode,
		"busy-port":                 survivesABusyPort,
		"sigterm":                   stopsInMidProbe,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(e.For(t), name))
		})
	}
}

func namesMissingRights(r *rig) {
	p := r.start()
	p.awaitCount(writes, "error", 2)
	r.Must(harness.Want(strings.Count(p.Log(), "Cannot write") == 1, "one cause must be logged once"))
	for _, rule := range []string{getNodes, patchStatus} {
		p.awaitLog("add to the reporter's ClusterRole: " + rule)
		grant(r.Env, r.account(), rule)
	}
	r.await(corev1.ConditionTrue, "EndpointOK")
}

func worksWithUpdateAlone(r *rig) {
	grant(r.Env, r.account(), getNodes, updateStatus)
	r.plant("example.com/Other", corev1.ConditionTrue)
	methods := r.spy(func(*http.Request) {})
	p := r.start()
	r.await(corev1.ConditionTrue, "EndpointOK")
	r.agentCode.Store(http.StatusServiceUnavailable)
	r.await(corev1.ConditionFalse, "EndpointNotReady")
	sent := strings.Join(methods(), " ")
	r.Must(harness.Want(strings.Count(sent, http.MethodPatch) == 1, "it must try a patch once, but sent %s", sent))
	r.Must(harness.Want(!strings.Contains(p.Log(), "Cannot write"), "it logged an error"))
	r.conditionType = "example.com/Other"
	r.await(corev1.ConditionTrue, "Planted")
}

func namesMissingImpersonation(r *rig) {
	p := r.start("IMPERSONATE_NODE=true")
	rule := `{apiGroups: [""], resources: [users], resourceNames: ["` + r.nodeUser() + `"], verbs: [impersonate]}`
	p.awaitLog(rule)
	grant(r.Env, r.nodeUser(), getNodes)
	grant(r.Env, r.account(), rule)
	p.awaitLog("add to a ClusterRole of the user " + r.nodeUser() + ": " + updateStatus)
	grant(r.Env, r.nodeUser(), updateStatus)
	r.await(corev1.ConditionTrue, "EndpointOK")
}

func impersonatesWithConstraints(r *rig) {
	server, err := r.Clientset.Discovery().ServerVersion()
	r.Must(err)
	if version.MustParseGeneric(server.Major + "." + server.Minor).LessThan(version.MajorMinor(1, 36)) {
		r.T.Skip("constrained impersonation is on by default from Kubernetes 1.36")
	}
	p := r.start("IMPERSONATE_NODE=true")
	for _, rules := range [][]string{
		{
			`{apiGroups: [authentication.k8s.io], resources: [nodes], verbs: ["impersonate:associated-node"]}`,
			`{apiGroups: [""], resources: [nodes], verbs: ["impersonate-on:associated-node:get"]}`,
		},
		{`{apiGroups: [""], resources: [nodes/status], verbs: ["impersonate-on:associated-node:update"]}`},
	} {
		p.awaitLog(strings.Join(rules, " and "))
		grant(r.Env, r.account(), rules...)
	}
	r.await(corev1.ConditionTrue, "EndpointOK")
}

func waitsForItsNode(r *rig) {
	r.allow(false)
	r.node = "registers-late"
	once := r.start("REPORT_ONCE=true", "NODE_NAME=never-registers")
	r.start().awaitLog("check NODE_NAME")
	r.Create(harness.NewNode(r.node, r.node))
	r.await(corev1.ConditionTrue, "EndpointOK")
	once.awaitExit(1)
	once.awaitLog(`"never-registers" not found`)
}

func survivesABusyPort(r *rig) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Must(err)
	defer listener.Close()
	p := r.start(r.allow(false), "METRICS_BIND_ADDRESS="+listener.Addr().String(), "HEARTBEAT_PERIOD=soon")
	p.awaitLog("address already in use")
	p.awaitLog(`HEARTBEAT_PERIOD (--heartbeat-period) is "soon"`)
	r.await(corev1.ConditionTrue, "EndpointOK")
}

func stopsInMidProbe(r *rig) {
	r.plant(r.conditionType, corev1.ConditionTrue)
	file := filepath.Join(r.T.TempDir(), "pid")
	p := r.start(r.allow(false), "CHECK_ENDPOINT=", "CHECK_TIMEOUT=1h",
		`CHECK_EXEC=["sh", "-c", "sleep 600 & printf $! >$0; wait", "`+file+`"]`)
	var child int
	r.Eventually("the probe runs", func() (err error) {
		content, _ := os.ReadFile(file)
		child, err = strconv.Atoi(string(content))
		return err
	})
	p.Signal(syscall.SIGTERM)
	p.awaitExit(0)
	r.Must(harness.Want(syscall.Kill(child, 0) != nil, "the probe's child is left"))
	r.Must(harness.Want(r.condition().Reason == "Planted", "the condition is now %+v", r.condition()))
}

func TestAnOutageOfTheAPIServer(t *testing.T) {
	t.Parallel()
	r := newRig(harness.Bare(t, testcluster.Options{}), "outage")
	// With one heartbeat an hour, only a retry can deliver the change.
	p := r.start(r.allow(false), "HEARTBEAT_PERIOD=1h")
	p.awaitCount(writes, "success", 1)
	r.APIServer().Kill()
	r.agentCode.Store(http.StatusServiceUnavailable)
	p.awaitCount(writes, "error", 2)

	late := r.start()
	late.awaitCount(writes, "error", 1)
	for _, reporter := range []running{p, late} {
		response, err := http.Get("http://" + reporter.address + "/healthz")
		r.Must(err)
		r.Must(response.Body.Close())
		r.Must(harness.Want(response.StatusCode == http.StatusOK, "/healthz gave %s", response.Status))
	}
	late.Signal(syscall.SIGTERM)
	late.awaitExit(0)

	r.Must(r.StartAPIServer(t.Context()))
	r.await(corev1.ConditionFalse, "EndpointNotReady")
	metrics, err := testcluster.Scrape(t.Context(), p.address)
	r.Must(err)
	for _, name := range []string{"build_info", "check_duration_seconds"} {
		sum, _ := metrics.Sum("node_readiness_reporter_"+name, nil)
		r.Must(harness.Want(sum > 0, "%s is missing or 0", name))
	}
}
