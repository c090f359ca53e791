package fleets

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// BenchmarkPlanPairs is one pass of the planner over 1,000 nodes that have joined at once. It is that of the first runs,
// or a later one in which runs have just ended.
func BenchmarkPlanPairs(b *testing.B) {
	broken := outageFor(forEver, forEver)
	for _, c := range []struct {
		name string
		setting
		after time.Duration
	}{
		{"first pass", setting{}, 0},
		{"good, half tested", setting{badLinks: 0.02, flakes: 0.02}, 11 * time.Minute},
		{"broken image, after 2 hours", setting{outage: broken}, 2 * time.Hour},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.test = inPairs
			c.size = 1000
			j := newJoining(b, c.setting, 1, 0)
			j.cutFrom = start
			j.run(start.Add(c.after), func() bool { return false })
			world := j.nextPassThatCreates()
			b.ReportAllocs()
			for b.Loop() {
				task.Next(world)
			}
			b.ReportMetric(float64(len(task.Next(world).Create)), "runs")
		})
	}
}

func (c *cluster) nextPassThatCreates() task.World {
	for c.advance(start.Add(forEver)) {
		c.toRun.drain(c.runTasks)
		c.toDecide.drain(c.decide)
		if world := c.snapshot(); len(task.Next(world).Create) > 0 {
			return world
		}
		c.settle()
	}
	c.fail("the planner starts no more runs")
	return task.World{}
}
