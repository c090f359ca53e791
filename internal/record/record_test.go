package record

import (
	"reflect"
	"testing"
	"time"

	"sigs.k8s.io/randfill"
)

// A field that Equal leaves out would never be stored.
func TestEntriesDifferInEachField(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0).Funcs(
		func(at *time.Time, c randfill.Continue) { *at = time.Unix(1+c.Int63n(1<<32), 0).UTC() },
		func(flag *bool, _ randfill.Continue) { *flag = true },
	)
	for field := range reflect.TypeFor[Entry]().Fields() {
		var entry Entry
		for value := reflect.ValueOf(&entry).Elem().FieldByIndex(field.Index); value.IsZero(); {
			fill.Fill(value.Addr().Interface())
		}
		if same := entry; entry.Equal(Entry{}) || !entry.Equal(same) {
			t.Errorf("Equal is wrong about %s", field.Name)
		}
	}
}
