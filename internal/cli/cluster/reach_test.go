package cluster

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func TestReach(t *testing.T) {
	terms := func(list string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [" + list + "]}}}"
	}
	term := func(key, operator, values string) string {
		return "{matchExpressions: [{key: " + key + ", operator: " + operator + ", values: [" + values + "]}]}"
	}
	for _, tc := range []struct {
		selector, pod string
		want          Reach
	}{
		{"pool=gpu", "{}", AllNodes},
		{"pool=gpu", "nodeSelector: {pool: gpu}", AllNodes},
		{"pool=gpu", "nodeSelector: {pool: cpu}", NoNodes},
		{"pool=gpu", "nodeSelector: {zone: a}", SomeNodes},
		{"pool=gpu", "nodeName: gpu-1", SomeNodes},
		{"pool in (gpu,cpu)", "nodeSelector: {pool: cpu}", SomeNodes},
		{"!pool", "nodeSelector: {pool: cpu}", NoNodes},
		{"pool", terms(term("pool", "NotIn", "cpu")), SomeNodes},
		{"pool=gpu", terms(term("pool", "NotIn", "gpu")), NoNodes},
		{"pool=gpu", terms(term("pool", "DoesNotExist", "") + "," + term("pool", "Exists", "")), AllNodes},
		{"pool=gpu", terms("{}"), NoNodes},
		{"", "nodeSelector: {pool: cpu}\n" + terms(term("pool", "In", "gpu")), NoNodes},
		{"gpus", terms(term("gpus", "Gt", `"4"`)), SomeNodes},
		{"gpus=4", terms(term("gpus", "Gt", `"4"`)), NoNodes},
	} {
		var workload Workload
		if err := yaml.UnmarshalStrict([]byte(tc.pod), &workload.Template.Spec); err != nil {
			t.Fatal(err)
		}
		selector, err := labels.Parse(tc.selector)
		if err != nil {
			t.Fatal(err)
		}
		if got := workload.Reach(selector); got != tc.want {
			t.Errorf("%s on the nodes %q: got %d, want %d", tc.pod, tc.selector, got, tc.want)
		}
	}
}
