package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// scalars are the types that parse themselves, with what to write for each.
var scalars = map[reflect.Type]string{
	reflect.TypeFor[metav1.Duration]():    "a duration with its unit, such as 30s, 5m or 1h30m",
	reflect.TypeFor[resource.Quantity]():  "a quantity, such as 8, 500m or 16Gi",
	reflect.TypeFor[intstr.IntOrString](): "a count such as 5, or a percentage such as 20%",
	reflect.TypeFor[bool]():               "true or false, without quotes",
	reflect.TypeFor[int32]():              "a whole number, without quotes",
}

// checkShape finds every field that does not fit the Go type. A decoder stops at the
// first, and speaks of Go; the API server says neither the file nor the fix.
func checkShape(path string, value any, want reflect.Type) []string {
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if value == nil {
		return nil
	}
	if fix, ok := scalars[want]; ok {
		if data, _ := json.Marshal(value); json.Unmarshal(data, reflect.New(want).Interface()) != nil {
			return []string{fmt.Sprintf("%s: is %s: write %s", path, describe(value), fix)}
		}
		return nil
	}
	switch want.Kind() {
	case reflect.Struct, reflect.Map:
		return checkObject(path, value, want)
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return []string{fmt.Sprintf("%s: is %s, not a list: start each entry with '- '", path, describe(value))}
		}
		var faults []string
		for i, item := range items {
			faults = append(faults, checkShape(fmt.Sprintf("%s[%d]", path, i), item, want.Elem())...)
		}
		return faults
	case reflect.String:
		return checkString(path, value, want)
	}
	return nil
}

func checkString(path string, value any, want reflect.Type) []string {
	switch value := value.(type) {
	case string:
		return nil
	case bool:
		word := fmt.Sprint(value)
		if want == reflect.TypeFor[corev1.ConditionStatus]() {
			word = strings.ToUpper(word[:1]) + word[1:]
		}
		return []string{fmt.Sprintf("%s: without quotes this is a boolean, not a string: write %q", path, word)}
	case int64, float64:
		return []string{fmt.Sprintf("%s: without quotes this is a number, not a string: put it in quotes", path)}
	}
	const fix = "check the indentation, or put the value in quotes"
	return []string{fmt.Sprintf("%s: is %s, not a string: %s", path, describe(value), fix)}
}

func checkObject(path string, value any, want reflect.Type) []string {
	object, ok := value.(map[string]any)
	if !ok {
		const fix = "put its fields on indented lines below it, as 'name: value' with no '- '"
		return []string{fmt.Sprintf("%s: is %s, not an object: %s", path, describe(value), fix)}
	}
	var faults []string
	fields := fieldsOf(want)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field, at := fields[key], strings.TrimPrefix(path+"."+key, ".")
		if want.Kind() == reflect.Map {
			field = want.Elem()
		}
		if field == nil {
			faults = append(faults, at+": unknown field: "+fixUnknown(path, key, fields))
			continue
		}
		faults = append(faults, checkShape(at, object[key], field)...)
	}
	return faults
}

// fieldsOf returns a struct's fields by their JSON names, and nil for any other type.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		}
	}
	return fields
}

func fixUnknown(path, key string, fields map[string]reflect.Type) string {
	if fieldsOf(reflect.TypeFor[v1alpha1.NodeReadinessRule]())[key] != nil {
		return "check its indentation: it belongs at the top level"
	}
	homes := homesOf(key, "spec", reflect.TypeFor[v1alpha1.NodeReadinessRuleSpec]())
	// A name can be a check's too, so metadata counts only outside the spec.
	inMetadata := fieldsOf(reflect.TypeFor[metav1.ObjectMeta]())[key] != nil
	if inMetadata && (len(homes) == 0 || !strings.HasPrefix(path, "spec")) {
		homes = []string{"metadata"}
	}
	if len(homes) > 0 {
		return "check its indentation: it belongs under " + strings.Join(homes, " or ")
	}
	names := slices.Sorted(maps.Keys(fields))
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(key, a) - distance(key, b) })
	if distance(key, nearest) <= 2 {
		return "write " + nearest
	}
	return "remove it, or use one of " + strings.Join(names, ", ")
}

// homesOf returns the paths under which a field of this name exists.
func homesOf(key, path string, t reflect.Type) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		if t.Kind() == reflect.Slice {
			path += "[]"
		}
		t = t.Elem()
	}
	var homes []string
	fields := fieldsOf(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name == key {
			homes = append(homes, path)
		}
		homes = append(homes, homesOf(key, path+"."+name, fields[name])...)
	}
	return homes
}

// distance counts the edits between two names, whatever their case.
func distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func describe(value any) string {
	switch value := value.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "a list"
	case string:
		return fmt.Sprintf("%.60q", value)
	}
	return fmt.Sprint(value)
}
