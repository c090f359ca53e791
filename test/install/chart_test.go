package install

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const everyValue = "--values=testdata/every-value.yaml"

func query(t *testing.T, object *unstructured.Unstructured, path string) string {
	t.Helper()
	parser := jsonpath.New(path)
	must(t, parser.Parse(path))
	var out strings.Builder
	must(t, parser.Execute(&out, object.Object))
	return out.String()
}

// field is what a JSONPath must find in the object of a kind whose name ends as given.
type field struct{ kind, name, path, want string }

func (all objects) want(t *testing.T, fields []field) {
	t.Helper()
	for _, f := range fields {
		if got := query(t, all.find(t, f.kind, f.name), f.path); got != f.want {
			t.Errorf("%s %s:\n got %s\nwant %s", f.kind, f.path, got, f.want)
		}
	}
}

func TestChartHonoursEveryValue(t *testing.T) {
	const pod, manager = ".spec.template.spec", ".spec.template.spec.containers[0]"
	render(t, everyValue).want(t, []field{
		{"Deployment", "ready-manager", "{.metadata.namespace} {.metadata.labels.tier} {.spec.replicas}",
			"kube-public 1 3"},
		{"Deployment", "", "{.spec.selector.matchLabels}",
			`{"app.kubernetes.io/instance":"nrc","app.kubernetes.io/name":"gate",` +
				`"control-plane":"controller-manager"}`},
		{"Deployment", "", "{.spec.template.metadata.labels['team','control-plane','component']}",
			"nodes controller-manager node-readiness-controller"},
		{"Deployment", "", "{.spec.template.metadata.annotations['note','scrape']}", "a: {{ b }}\n- c true"},
		{"Deployment", "", "{" + pod + "['serviceAccountName','priorityClassName','terminationGracePeriodSeconds'," +
			"'tolerations','imagePullSecrets']}",
			`account system-node-critical 10 [{"operator":"Exists"}] [{"name":"pull"}]`},
		{"Deployment", "", "{..fsGroup} {..nodeSelector.pool} {..nodeAffinity..weight} " +
			"{..topologySpreadConstraints..topologyKey} " +
			"{..limits.memory} {" + manager + "..runAsUser}",
			"7 system 1 zone 256Mi 7"},
		{"Deployment", "", "{..image} {..imagePullPolicy} {..containerPort} {..mountPath} {..secretName}",
			"example.com/controller:20260101 Always 9001 9003 9004 /m /w m w"},
		{"Deployment", "", "{..livenessProbe..path} {..livenessProbe['initialDelaySeconds','periodSeconds']} " +
			"{..readinessProbe..path} {..readinessProbe['initialDelaySeconds','periodSeconds']}",
			"/healthz/healthz 1 2 /readyz/caches 3 4"},
		{"Deployment", "", "{..command[*]}", "/manager --health-probe-bind-address=:9001 --leader-elect " +
			"--leader-election-namespace=kube-system --enable-node-readiness-evaluation=true " +
			"--enable-node-state-metrics=true " +
			"--kube-api-burst=1000000 --kube-api-qps=2.5 --node-concurrent-reconciles=3 " +
			"--pprof-bind-address=:9002 --rule-concurrent-reconciles=2 " +
			"--metrics-bind-address=:9003 --metrics-secure --metrics-cert-dir=/m " +
			"--enable-webhook --webhook-port=9004 --webhook-cert-dir=/w"},
		{"PodDisruptionBudget", "", "{.spec.minAvailable}", "50%"},
		{"ServiceAccount", "account", "{.metadata.annotations.role}", "x"},
		{"RoleBinding", "", "{.metadata.namespace} {.subjects[0]['namespace','name']}",
			"kube-system kube-public account"},
		{"Service", "ready-metrics-service", "{.spec.ports[0]['name','port','targetPort']}", "https 443 9003"},
		{"Service", "ready-webhook-service", "{.spec.ports[0]['port','targetPort']}", "444 9004"},
		{"ValidatingWebhookConfiguration", "check",
			"{.metadata.annotations.*} " +
				"{.webhooks[0]['name','failurePolicy','sideEffects','admissionReviewVersions']} " +
				"{..service['port','path']} {..matchConditions[0].name}",
			`kube-public/ready-for-webhook check.example.com Ignore NoneOnDryRun ["v1","v1beta1"] 444 ` +
				`/validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule spec-is-new-or-changed`},
		{"Certificate", "for-metrics", "{.spec.secretName} {..issuerRef.name} {..organizations[0]} {..dnsNames[0]}",
			"m ready-ours example ready-metrics-service.kube-public.svc"},
		{"Certificate", "for-webhook", "{.spec.secretName}", "w"},
		{"NodeReadinessRule", "agent", "{.spec.taint.key} {..requiredStatus} {.metadata.annotations}",
			`readiness.k8s.io/agent True {"argocd.argoproj.io/sync-options":"SkipDryRunOnMissingResource=true",` +
				`"argocd.argoproj.io/sync-wave":"1"}`},
	})
}

func TestChartWithCertificatesOfOnesOwn(t *testing.T) {
	all := render(t, everyValue,
		"--set=certManager.metricsCertificate.create=false,certManager.webhookCertificate.create=false,"+
			"validatingWebhook.caBundle=pem",
		"--set=extraArgs[0]=--zap-devel,extraEnv[0].name=A,extraEnv[0].value=b")
	if slices.ContainsFunc(all.names(), func(name string) bool {
		return strings.HasPrefix(name, "Certificate/") || strings.HasPrefix(name, "Issuer/")
	}) {
		t.Errorf("it renders %v", all.names())
	}
	got := query(t, all.find(t, "ValidatingWebhookConfiguration", ""), "{..caBundle} ") +
		query(t, all.find(t, "Deployment", ""), "{..args[*]} {..env[0]['name','value']}")
	if want := "cGVt --zap-devel A b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHookPodsAreLikeTheManagersButNotFoundAsThem(t *testing.T) {
	all := render(t, everyValue, "--api-versions=apps/v1/Deployment",
		"--set=hook.serviceAccountName=mine,hook.timeoutSeconds=7")
	got := query(t, all.find(t, "Job", "sync"),
		"{.spec.template.metadata.labels} {..scrape} {..serviceAccountName} {..command[3]}")
	want := `{"app.kubernetes.io/component":"hook","app.kubernetes.io/instance":"nrc","team":"nodes","tier":"1"} ` +
		`true mine --timeout=7s`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChartRunsSamePodAsManifests(t *testing.T) {
	own := cmp.Options{
		cmpopts.IgnoreFields(corev1.PodSpec{}, "ServiceAccountName"),
		cmpopts.IgnoreFields(corev1.Container{}, "Command", "Args"),
		cmpopts.IgnoreFields(corev1.PodAffinityTerm{}, "LabelSelector"),
		cmpopts.IgnoreFields(corev1.TopologySpreadConstraint{}, "LabelSelector"),
	}
	diff := cmp.Diff(kustomize(t, "config/default").deployment(t).Spec.Template.Spec,
		render(t).deployment(t).Spec.Template.Spec, own)
	if diff != "" {
		t.Errorf("the pod (-config +chart):\n%s", diff)
	}
}

func TestChartCanLeaveAllButDeploymentOut(t *testing.T) {
	all := render(t, "--set=rbac.create=false,serviceAccount.create=false,crds.install=false,"+
		"resourceQuota.enabled=false,"+
		"leaderElection.enabled=false,healthProbeBindAddress=0",
		"--set-string=metrics.bindAddress=0")
	manager := all.deployment(t).Spec.Template.Spec.Containers[0]
	if len(all) != 1 || *all.deployment(t).Spec.Replicas != 1 ||
		manager.LivenessProbe != nil || slices.Contains(manager.Command, "--leader-elect") {
		t.Errorf("it renders %v, with the container %+v", all.names(), manager)
	}
}

func TestChartMonitoring(t *testing.T) {
	all := render(t, everyValue, "--set=metrics.serviceMonitor.enabled=true,"+
		"metrics.serviceMonitor.labels.release=a,monitoring.prometheusRule.enabled=true,"+
		"monitoring.prometheusRule.labels.release=b,monitoring.dashboard.enabled=true,"+
		"monitoring.dashboard.labels.release=c")
	monitor, alerts := all.find(t, "ServiceMonitor", ""), all.find(t, "PrometheusRule", "")
	dashboard := all.find(t, "ConfigMap", "dashboard")
	got := query(t, monitor,
		"{.metadata.labels.release} {..endpoints[0]['port','scheme']} {..serverName} {..secret.name}")
	if got != "a https https ready-metrics-service.kube-public.svc m" {
		t.Errorf("the ServiceMonitor has %s", got)
	}
	var selector map[string]string
	must(t, json.Unmarshal([]byte(query(t, monitor, "{.spec.selector.matchLabels}")), &selector))
	for key, value := range selector {
		if all.find(t, "Service", "metrics-service").GetLabels()[key] != value {
			t.Errorf("the ServiceMonitor selects %s=%s, which the Service lacks", key, value)
		}
	}
	source, err := os.ReadFile(testcluster.RepoPath("config/components/monitoring/prometheusrule.yaml"))
	must(t, err)
	diff := cmp.Diff(decode(t, string(source))[0].Object["spec"], alerts.Object["spec"])
	if diff != "" || alerts.GetLabels()["release"] != "b" {
		t.Errorf("the alerts have the labels %v, and differ (-config +chart):\n%s", alerts.GetLabels(), diff)
	}
	if got := query(t, dashboard, "{.metadata.labels['release','grafana_dashboard']}"); got != "c 1" ||
		!json.Valid([]byte(query(t, dashboard, "{.data.*}"))) {
		t.Errorf("the dashboard has the labels %s, or is not JSON", got)
	}
}

// A tool that renders with a cluster's kinds, and deletes its hooks, must never get a CRD as one. It must
// get the rules from the first time on, or it would not track them.
func TestChartForToolsThatOnlyRender(t *testing.T) {
	const (
		rules       = ",readiness.node.x-k8s.io/v1alpha1/NodeReadinessRule"
		evaluations = ",readiness.node.x-k8s.io/v1alpha1/NodeReadinessEvaluation"
		tasks       = ",readiness.node.x-k8s.io/v1alpha1/NodeReadinessTask"
	)
	for kinds, createsCRDs := range map[string]bool{
		"": true, rules: true, rules + evaluations: true, rules + evaluations + tasks: false,
	} {
		all := render(t, everyValue, "--api-versions=apps/v1/Deployment"+kinds)
		custom := slices.DeleteFunc(all.names(), func(name string) bool {
			return !strings.HasPrefix(name, "NodeReadinessRule/") && !strings.HasPrefix(name, "Custom")
		})
		job := query(t, all.find(t, "Job", "sync"), "{..command[4:]}")
		verbs := query(t, all.find(t, "ClusterRole", "-hook"), "{..verbs}")
		if strings.Join(custom, " ") != "NodeReadinessRule/agent" || strings.Contains(verbs, "create") != createsCRDs ||
			job != "--crd=/hook/crd.json --crd=/hook/evaluation-crd.json --crd=/hook/task-crd.json" {
			t.Errorf("with %q it renders %v, and a Job with %s that may %s", kinds, custom, job, verbs)
		}
		// Argo CD 3.3.3 and 3.3.4 skip an object whose hooks include pre-delete.
		for _, object := range all {
			if hooks := object.GetAnnotations()["helm.sh/hook"]; hooks != "" && hooks != "pre-install,pre-upgrade" {
				t.Errorf("with %q, %s %s has the hooks %s", kinds, object.GetKind(), object.GetName(), hooks)
			}
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	const rule = `{"name": "a", "nodeSelector": {}, "enforcementMode": "continuous", ` +
		`"taint": {"key": "k", "effect": "NoSchedule"}`
	for flag, want := range map[string]string{
		"--set=replicas=3":                                         "replicas",
		"--set=metrics.enabled=maybe":                              "enabled",
		"--set=healthProbeBindAddress=8081":                        "healthProbeBindAddress",
		"--set=leaderElection.enabled=false,replicaCount=2":        "needs replicaCount=1",
		"--set=validatingWebhook.enabled=true":                     "needs webhook.enabled",
		"--kube-version=1.29.9":                                    "kubeVersion",
		"--set=metrics.serviceMonitor.enabled=true":                "needs metrics.enabled",
		"--set=mutatingAdmissionPolicy.reinvocationPolicy=Always":  "reinvocationPolicy",
		"--set=monitoring.prometheusRule.enabled=true":             "needs metrics.enabled",
		`--set-json=metrics={"enabled": true, "bindAddress": "0"}`: "turns metrics off",
		"--set=webhook.enabled=true,validatingWebhook.enabled=true,validatingWebhook.path=/p": "" +
			"the only one that the manager serves",
		"--set-json=nodeReadinessRules=[" + rule + `, "dryrun": true}]`: "dryrun",
		"--set-json=nodeReadinessRules=[" + rule + "}," + rule + "}]":   `two rules named "a"`,
	} {
		if output, ok := helm(t, "", "template", chart, flag); ok || !strings.Contains(output, want) {
			t.Errorf("%s should fail with %q, but gave: %.300s", flag, want, output)
		}
	}
}
