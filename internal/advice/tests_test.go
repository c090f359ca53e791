package advice

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestWarningsAboutPeersPairsAndRetests(t *testing.T) {
	type test = v1alpha1.TestCheck
	compared := []v1alpha1.Measurement{{Name: "tflops", MaxBelowPeers: "5%"}}
	typo, zone := v1alpha1.LabelKeys{"zome"}, v1alpha1.LabelKeys{"zone"}
	zoned := Pool{Nodes: []*corev1.Node{{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": "a"}}}}}
	empty, repair := Pool{Karpenter: true}, &v1alpha1.Repair{}
	for name, c := range map[string]struct {
		test   test
		pool   Pool
		repair *v1alpha1.Repair
		claims []corev1.PodResourceClaim
		want   string
	}{
		"no machine types, and no repair": {test: test{Measurements: compared}, pool: zoned},
		"no machine types":                {test: test{Measurements: compared}, pool: zoned, repair: repair, want: "never rebooted"},
		"other peer labels":               {test: test{Measurements: compared, PeerLabels: zone}, pool: zoned, repair: repair},
		"a mistyped peer label":           {test: test{Measurements: compared, PeerLabels: typo}, pool: zoned, want: "no peers apart"},
		"a mistyped retest label":         {test: test{Retest: &v1alpha1.Retest{OnLabelChange: typo}}, pool: zoned, want: "no retest"},
		"a sound pair":                    {test: test{Pair: &v1alpha1.Pair{SameLabels: zone}}, pool: zoned},
		"a pair under Karpenter":          {test: test{Pair: &v1alpha1.Pair{}}, pool: empty, want: "comes alone"},
		"one that skips":                  {test: test{Pair: &v1alpha1.Pair{SameLabels: zone, IfAlone: "Skip"}}, pool: empty},
		"a pair with claims": {
			test: test{Pair: &v1alpha1.Pair{}}, pool: zoned, claims: []corev1.PodResourceClaim{{}}, want: "serves as a partner",
		},
	} {
		check, rule := v1alpha1.Check{Test: &c.test}, &gate.Rule{Spec: v1alpha1.NodeReadinessRuleSpec{Repair: c.repair}}
		got := append(LabelWarnings(rule, check, c.pool), TestWarnings(check, &corev1.PodSpec{ResourceClaims: c.claims}, c.pool)...)
		if len(got) != min(1, len(c.want)) || c.want != "" && !strings.Contains(got[0].Cause, c.want) {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}
