package gitops

import (
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// argoHealth runs the shipped check as Argo CD does: found by the object's group and
// kind, with the object in the global obj, and without Lua's string library.
func argoHealth(t testing.TB, object *unstructured.Unstructured) (status, message string) {
	t.Helper()
	var patch corev1.ConfigMap
	file, err := os.ReadFile(testcluster.RepoPath("examples/gitops/argocd-cm.yaml"))
	if err == nil {
		err = yaml.UnmarshalStrict(file, &patch)
	}
	if err != nil {
		t.Fatal(err)
	}
	key := "resource.customizations.health." + v1alpha1.GroupVersion.Group + "_" + object.GetKind()

	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	err = vm.DoString("local result = (function() " + patch.Data[key] + " end)() return result.status, result.message")
	if err != nil {
		t.Fatalf("run %s: %v", key, err)
	}
	return vm.Get(-2).String(), lua.LVAsString(vm.Get(-1))
}

func toLua(vm *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case map[string]any:
		table := vm.NewTable()
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
		return table
	case []any:
		table := vm.NewTable()
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
		return table
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	}
	return lua.LNil
}

// A real controller cannot be held in these states.
func TestArgoCDWaitsOnPassingStates(t *testing.T) {
	for name, status := range map[string]string{
		"no status, under the older CRD":     `null`,
		"no conditions, under the older CRD": `{observedGeneration: 1}`,
		"a watch that has not synced": `{observedGeneration: 1, conditions: [{type: Ready, status: "False", ` +
			`message: wait, reason: ` + v1alpha1.ReasonWatchNotSynced + `}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			head := "apiVersion: " + v1alpha1.GroupVersion.String() + "\nkind: " + v1alpha1.Kind
			objects, err := testcluster.Decode([]byte(head + "\nmetadata: {generation: 1}\nstatus: " + status))
			if err != nil {
				t.Fatal(err)
			}
			if health, message := argoHealth(t, objects[0]); health != "Progressing" || message == "" {
				t.Errorf("health is %s with message %q, want Progressing with a message", health, message)
			}
		})
	}
}
