package check

import (
	"context"
	"encoding/json"
	"io"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const taintRuleResource = "devicetaintrules"

// taintRuleVersions has the versions of DeviceTaintRule, which came with Kubernetes 1.37, 1.36 and 1.33.
var taintRuleVersions = []string{"v1", "v1beta2", "v1alpha3"}

// taintRule is a DeviceTaintRule that keeps the scheduler from devices. An empty name matches all.
type taintRule struct {
	name                 string
	driver, pool, device string
	// narrowed says that it also selects by a device class or by CEL, as Kubernetes 1.34 allows.
	// Those are not evaluated here, so it may or may not taint the devices that it matches.
	narrowed bool
}

func (r *taintRule) matches(driver, pool, device string) bool {
	allows := func(wanted, name string) bool { return wanted == "" || wanted == name }
	return allows(r.driver, driver) && allows(r.pool, pool) && allows(r.device, device)
}

// blocks says that the scheduler does not allocate a device with a taint of this effect.
func blocks(effect resourcev1.DeviceTaintEffect) bool {
	return effect == resourcev1.DeviceTaintEffectNoSchedule || effect == resourcev1.DeviceTaintEffectNoExecute
}

// readTaintRules returns none where they are not served, or may not be read.
func readTaintRules(rules *index[taintRule]) ([]*taintRule, *gate.Problem) {
	problem := rules.problem()
	switch {
	case problem == nil:
		return rules.get(everything), nil
	case problem.Reason == v1alpha1.ReasonAPINotServed, problem.Reason == v1alpha1.ReasonWatchForbidden:
		return nil, nil
	}
	return nil, problem
}

type taintRuleQuery struct{}

func (taintRuleQuery) request(s *Store) request {
	return request{
		resource: resourcev1.SchemeGroupVersion.WithResource(taintRuleResource),
		source:   &taintRuleSource{client: s.client.ResourceV1().RESTClient()},
		optional: true,
	}
}

func (q taintRuleQuery) open(s *Store) *index[taintRule] {
	return newIndex(s, q, indexer[*unstructured.Unstructured, taintRule]{
		reduce:  reduceTaintRule,
		keys:    underOneKey[taintRule],
		changed: func(*index[taintRule], *taintRule) { s.rulesChanged(q) },
	})
}

// reduceTaintRule drops errors, which are for fields of a type that the API server lets no one store.
func reduceTaintRule(source *unstructured.Unstructured) *taintRule {
	effect, _, _ := unstructured.NestedString(source.Object, "spec", "taint", "effect")
	selector, selects, _ := unstructured.NestedMap(source.Object, "spec", "deviceSelector")
	if !selects || !blocks(resourcev1.DeviceTaintEffect(effect)) {
		return nil
	}
	rule := &taintRule{name: source.GetName()}
	rule.driver, _ = selector["driver"].(string)
	rule.pool, _ = selector["pool"].(string)
	rule.device, _ = selector["device"].(string)
	rule.narrowed = selector["deviceClassName"] != nil || selector["selectors"] != nil
	return rule
}

// taintRuleSource reads the newest version that the cluster serves, as plain JSON. The
// typed client would drop the selectors of Kubernetes 1.34, and a rule for a few devices
// would look like one for all.
type taintRuleSource struct {
	client rest.Interface
	// served is the position in taintRuleVersions of the version that was listed last.
	served atomic.Int32
}

func (s *taintRuleSource) get(version string, options metav1.ListOptions) *rest.Request {
	return s.client.Get().AbsPath("/apis", resourcev1.GroupName, version, taintRuleResource).
		SetHeader("Accept", runtime.ContentTypeJSON).VersionedParams(&options, metav1.ParameterCodec)
}

func (s *taintRuleSource) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	var result rest.Result
	for i, version := range taintRuleVersions {
		result = s.get(version, options).Do(ctx)
		if result.Error() == nil {
			s.served.Store(int32(i))
		}
		if !apierrors.IsNotFound(result.Error()) {
			break
		}
	}
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw() // Its error is the one above.
	list := &unstructured.UnstructuredList{}
	return list, list.UnmarshalJSON(data)
}

func (s *taintRuleSource) WatchWithContext(ctx context.Context, o metav1.ListOptions) (apiwatch.Interface, error) {
	o.Watch = true
	body, err := s.get(taintRuleVersions[s.served.Load()], o).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(0, "WATCH", "ClientWatchDecoding")
	return apiwatch.NewStreamWatcher(jsonEvents{body, json.NewDecoder(body)}, reporter), nil
}

// jsonEvents decodes the events of a watch.
type jsonEvents struct {
	body    io.Closer
	decoder *json.Decoder
}

func (e jsonEvents) Decode() (apiwatch.EventType, runtime.Object, error) {
	var event struct {
		Type   apiwatch.EventType         `json:"type"`
		Object *unstructured.Unstructured `json:"object"`
	}
	err := e.decoder.Decode(&event)
	return event.Type, event.Object, err
}

func (e jsonEvents) Close() { _ = e.body.Close() }
