package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/settings"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// objects gives a reporter its rights, and a FlowSchema. The API server's metrics
// have no label for the user but one for the schema, which so counts every request
// of this reporter, whatever the path.
const objects = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch, update]}
- {apiGroups: [""], resources: [users], resourceNames: ["system:node:NAME"], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME}
subjects:
- {kind: ServiceAccount, name: NAME, namespace: default}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:node:NAME"}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: NAME}
spec:
  matchingPrecedence: 50
  priorityLevelConfiguration: {name: workload-low}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: NAME, namespace: default}}
    - {kind: User, user: {name: "system:node:NAME"}}
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true, namespaces: ["*"]}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
`

type bench struct {
	cluster *testcluster.Cluster
	binary  string
	speed   time.Duration
}

type result struct {
	benchCase
	mebibytes float64
	requests  int
}

// measure runs one reporter for a scaled hour. Its node, account and schema share a name.
func (b bench) measure(ctx context.Context, name string, c benchCase) (result, error) {
	kubeconfig, err := b.prepare(ctx, name)
	if err != nil {
		return result{}, err
	}
	port, err := testcluster.FreePort()
	if err != nil {
		return result{}, err
	}
	address, interval := fmt.Sprintf("127.0.0.1:%d", port), settings.DefaultInterval/b.speed
	process, err := b.cluster.Run(b.binary, nil, append([]string{
		"--kubeconfig", kubeconfig, "--node-name", name, "--condition-type", "example.com/AgentReady",
		"--metrics-bind-address", address,
		"--check-interval", interval.String(), "--heartbeat-period", (settings.DefaultHeartbeat / b.speed).String(),
	}, c.args...)...)
	if err != nil {
		return result{}, err
	}
	hour, cancel := context.WithTimeout(ctx, time.Hour/b.speed)
	defer cancel()
	var own testcluster.Metrics
	wait.UntilWithContext(hour, func(context.Context) {
		if scraped, err := testcluster.Scrape(ctx, address); err == nil {
			own = scraped
		}
	}, interval)

	r := result{benchCase: c}
	r.mebibytes, err = peakMiB(process.PID())
	process.Stop()
	if err == nil {
		r.requests, err = b.requests(ctx, name, own)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w; the reporter's log:\n%s", c.name, err, process.Log())
	}
	return r, nil
}

// requests returns the API server's count, unless it is low only because the reporter did not do its job.
func (b bench) requests(ctx context.Context, name string, own testcluster.Metrics) (int, error) {
	server, err := b.cluster.APIServerMetrics(ctx)
	if err != nil {
		return 0, err
	}
	requests, _ := server.Sum("apiserver_flowcontrol_dispatched_requests_total", map[string]string{"flow_schema": name})
	writes, _ := own.Sum("node_readiness_reporter_condition_writes_total", map[string]string{"result": "success"})
	passes, _ := own.Sum("node_readiness_reporter_checks_total", map[string]string{"result": "healthy"})
	// A busy machine may cost the scaled hour a tenth of its work.
	if writes < 0.9*float64(time.Hour/settings.DefaultHeartbeat) ||
		passes < 0.9*float64(time.Hour/settings.DefaultInterval) || requests < writes {
		return 0, fmt.Errorf("not an hour's work: %v passes, %v writes and %v counted requests",
			passes, writes, requests)
	}
	return int(requests), nil
}

func (b bench) prepare(ctx context.Context, name string) (kubeconfig string, err error) {
	// As on a production node, the list of images makes up most of the object.
	node := testcluster.NewNode(name, nil)
	for i := range 50 {
		image := fmt.Sprintf("registry.example.com/team/application-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1"},
		})
	}
	if err := b.cluster.Client.Create(ctx, node); err != nil {
		return "", err
	}
	if err := b.cluster.Apply(ctx, []byte(strings.ReplaceAll(objects, "NAME", name))); err != nil {
		return "", err
	}
	// The API server gives a schema a status once it is in force.
	const pause = 100 * time.Millisecond
	err = wait.PollUntilContextTimeout(ctx, pause, time.Minute, true, func(ctx context.Context) (bool, error) {
		schema, err := b.cluster.Clientset.FlowcontrolV1().FlowSchemas().Get(ctx, name, metav1.GetOptions{})
		return err == nil && len(schema.Status.Conditions) > 0, err
	})
	if err != nil {
		return "", fmt.Errorf("wait for FlowSchema %s: %w", name, err)
	}
	config, err := b.cluster.ConfigFor(ctx, metav1.NamespaceDefault, name)
	if err != nil {
		return "", err
	}
	return b.cluster.WriteKubeconfig(config)
}

func peakMiB(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}
