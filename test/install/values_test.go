package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const moreValues = "--values=testdata/more-values.yaml"

func TestChartHonoursLaterValues(t *testing.T) {
	all := render(t, everyValue, moreValues)
	all.want(t, []field{
		{"Deployment", "", "{..volumes[*].name} {..mountPath} {..automountServiceAccountToken}",
			"metrics-certs webhook-certs extra /m /w /extra false"},
		{"ServiceAccount", "account", "{.automountServiceAccountToken}", "false"},
		{"PodDisruptionBudget", "", "{.spec.maxUnavailable}", "0"},
		{"NetworkPolicy", "", "{.spec.ingress..port} / {.spec.egress..port} {..matchLabels.control-plane}",
			"9001 9003 9004 9002 / 53 53 443 6443 8443 controller-manager"},
		{"ServiceMonitor", "", "{.metadata.labels.release} " +
			"{.spec.endpoints[0]['interval','scrapeTimeout','bearerTokenFile','tlsConfig']} " +
			"{..metricRelabelings[*].action} {..relabelings[*].action}",
			`a 5s 4s /token {"serverName":"mine"} drop keep`},
		{"MutatingAdmissionPolicy", "tolerations", "{.spec.reinvocationPolicy} {..resources[*]}",
			"IfNeeded daemonsets"},
		{"MutatingAdmissionPolicyBinding", "tolerations", "{.spec.policyName}", "ready-daemonset-tolerations"},
		{"MutatingAdmissionPolicyBinding", "registration", "{.spec.policyName}", "ready-taint-at-registration"},
	})
	command := all.deployment(t).Spec.Template.Spec.Containers[0].Command
	if slices.Contains(command, "--enable-node-readiness-evaluation=true") ||
		!slices.Contains(command, "--zap-devel=true") {
		t.Errorf("the command is %v", command)
	}
}

func TestThePriorityClassComesWithTheRightsForTests(t *testing.T) {
	for way, all := range map[string]objects{
		"component":            kustomize(t, "config/components/node-tests"),
		"chart":                render(t, everyValue, moreValues),
		"chart, with no roles": render(t, "--set=nodeTests.namespaces={default},rbac.create=false"),
	} {
		got := query(t, all.find(t, "PriorityClass", ""), "{.metadata.name} {.value} {.preemptionPolicy}")
		if want := v1alpha1.RetestPriorityClass + " -1000000 Never"; got != want {
			t.Errorf("%s: got %s, want %s", way, got, want)
		}
	}
	if names := strings.Join(render(t).names(), " "); strings.Contains(names, "PriorityClass") {
		t.Errorf("with no namespace for tests, the chart renders %s", names)
	}
}

func TestChartTakesTheVersionsOfProviders(t *testing.T) {
	for _, version := range []string{"1.30.0", "v1.30.2-eks-abc", "v1.30.0-gke.100", "v1.31.1+k3s1"} {
		render(t, "--kube-version="+version)
	}
}

func TestNetworkPolicyWithNoPortsAdmitsNothing(t *testing.T) {
	policy := render(t, "--set=networkPolicy.enabled=true,healthProbeBindAddress=0").find(t, "NetworkPolicy", "")
	if spec := query(t, policy, "{.spec}"); strings.Contains(spec, `"ingress"`) || !strings.Contains(spec, "Ingress") {
		t.Errorf("its spec is %s", spec)
	}
}

func TestQuotaIsLeftOutWhereNoneIsNeeded(t *testing.T) {
	for _, flag := range []string{
		"--set=resourceQuota.enabled=false", "--set=priorityClassName=mine", "--namespace=kube-system",
	} {
		names := strings.Join(render(t, flag, "--api-versions=apps/v1/Deployment").names(), " ")
		if strings.Contains(names, "ResourceQuota") {
			t.Errorf("with %s it renders %s", flag, names)
		}
	}
}

// `helm upgrade --reuse-values` leaves out the defaults of values that Kubernetes SIGs' chart lacks.
func TestChartRendersWithoutLaterDefaults(t *testing.T) {
	all := render(t, "--api-versions=apps/v1/Deployment", "--set=resourceQuota=null,replace=null,"+
		"nodeTests=null,networkPolicy=null,mutatingAdmissionPolicy=null,extraVolumes=null,extraVolumeMounts=null,"+
		"metrics.serviceMonitor=null,serviceAccount.automountServiceAccountToken=null,monitoring=null,"+
		"controller.enableNodeReadinessEvaluation=null,controller.logging=null,"+
		"metrics.enabled=true,podDisruptionBudget.enabled=true")
	all.want(t, []field{
		{"ServiceAccount", fullname, "{.automountServiceAccountToken}", "true"},
		{"PodDisruptionBudget", fullname, "{.spec.minAvailable}", "1"},
		{"Service", "metrics-service", "{..port}", "8443"},
		{"Deployment", "", "{..command[4]}", "--enable-node-readiness-evaluation=true"},
		{"ResourceQuota", "critical-pods", "{.spec.hard.pods}", "1G"},
	})
}
