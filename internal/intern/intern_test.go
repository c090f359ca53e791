package intern

import (
	"strconv"
	"testing"
)

func TestATableSharesAndStaysBounded(t *testing.T) {
	const most = 100
	table := Table[*int]{Most: most}
	for i := range 3 * most {
		key := strconv.Itoa(i)
		if first, second := table.Share(key, new(i)), table.Share(key, new(i)); first != second || *first != i {
			t.Fatalf("%d is not shared", i)
		}
		if len(table.values) > most {
			t.Fatalf("the table has %d values", len(table.values))
		}
	}
}
