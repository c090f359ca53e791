package evaluation

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
)

func TestAWriteWaitsForTheEndOfABurst(t *testing.T) {
	for name, test := range map[string]struct{ age, burst, want time.Duration }{
		"a short burst":           {burst: time.Second, want: time.Second + lull},
		"a long burst":            {burst: 45 * time.Second, want: 45*time.Second + lull},
		"a burst that never ends": {burst: time.Hour, want: patience},
		"a change that is old":    {age: patience, burst: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				c := &Controller{states: states{byNode: map[string]*state{}}}
				c.states.of("node").noteChange(start.Add(-test.age))
				c.lastNodeWrite.Store(start.UnixNano())
				burst, end := context.WithTimeout(t.Context(), test.burst)
				defer end()
				go func() {
					for interruptible.Sleep(burst, lull/5) {
						c.lastNodeWrite.Store(time.Now().UnixNano())
					}
				}()

				c.makeWay(t.Context(), "node")
				if waited := time.Since(start); (waited - test.want).Abs() > lull {
					t.Errorf("waited %s, want %s", waited, test.want)
				}
			})
		})
	}
}
