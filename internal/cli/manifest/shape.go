package manifest

import (
	"cmp"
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
)

// What to write for a value, by its type or else by its kind.
var (
	byType = map[reflect.Type]string{
		reflect.TypeFor[metav1.Duration]():        "a duration with its unit, such as 30s, 5m or 1h30m",
		reflect.TypeFor[resource.Quantity]():      "a quantity, such as 8, 500m or 16Gi",
		reflect.TypeFor[intstr.IntOrString]():     "a whole number, or a string such as 20%",
		reflect.TypeFor[corev1.ConditionStatus](): `"True", "False" or "Unknown", with the quotes`,
	}
	byKind = map[reflect.Kind]string{
		reflect.Bool:   "true or false, without quotes",
		reflect.Int32:  "a whole number, without quotes",
		reflect.Int64:  "a whole number, without quotes",
		reflect.String: "a string, in quotes",
		reflect.Slice:  "a list, with '- ' before each entry",
		reflect.Map:    "an object, as indented lines of 'name: value'",
		reflect.Struct: "an object, as indented lines of 'name: value'",
	}
)

// misfits finds every field that does not fit the Go type. A decoder stops at the first, speaks of Go, and names
// no field for a bad duration or quantity.
func misfits(path string, value any, want reflect.Type) (faults []string) {
	want = indirect(want)
	target := reflect.New(want).Interface()
	_, parsesItself := target.(json.Unmarshaler)
	switch value := value.(type) {
	case []any:
		if want.Kind() == reflect.Slice {
			for i, item := range value {
				faults = append(faults, misfits(fmt.Sprintf("%s[%d]", path, i), item, want.Elem())...)
			}
			return faults
		}
	case map[string]any:
		if !parsesItself && (want.Kind() == reflect.Struct || want.Kind() == reflect.Map) {
			return misfitsOfObject(path, value, want)
		}
	}
	if data, _ := json.Marshal(value); json.Unmarshal(data, target) != nil { // The value came from JSON.
		return []string{fmt.Sprintf("%s: is %.60s: write %s", path, data, cmp.Or(byType[want], byKind[want.Kind()]))}
	}
	return nil
}

func misfitsOfObject(path string, object map[string]any, want reflect.Type) (faults []string) {
	fields := fieldsOf(want)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch at := strings.TrimPrefix(path+"."+key, "."); {
		case want.Kind() == reflect.Map:
			faults = append(faults, misfits(at, object[key], want.Elem())...)
		case fields[key] != nil:
			faults = append(faults, misfits(at, object[key], fields[key])...)
		default:
			faults = append(faults, at+": unknown field: "+fixUnknown(key, fields))
		}
	}
	return faults
}

// fixUnknown always lists the fields, as a guess may be wrong.
func fixUnknown(key string, fields map[string]reflect.Type) string {
	names := slices.Sorted(maps.Keys(fields))
	var guesses []string
	for _, name := range names {
		if strings.HasSuffix(strings.ToLower(name), strings.ToLower(key)) {
			guesses = append(guesses, name)
		} else if name != "status" && fieldsOf(indirect(fields[name]))[key] != nil {
			guesses = append(guesses, name+"."+key)
		}
	}
	all := "the fields here are " + strings.Join(names, ", ")
	if len(guesses) == 0 {
		return all
	}
	return "perhaps you mean " + strings.Join(guesses, " or ") + "; " + all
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

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
