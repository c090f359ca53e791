// Package reporter keeps one node condition in step with a probe of a local agent.
package reporter

import (
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/condition"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/settings"
)

// onceAttempts is how often Once tries to write: about 8 s of back-off.
const onceAttempts = 6

// Reporter probes and writes.
type Reporter struct {
	settings settings.Settings
	runner   probe.Runner
	writer   *condition.Writer
	metrics  *metrics
}

// New returns a reporter that has yet to start.
func New(s settings.Settings, writer *condition.Writer) *Reporter {
	return &Reporter{
		settings: s, runner: probe.Runner{Probe: s.Probe, Timeout: s.Timeout}, writer: writer, metrics: newMetrics(),
	}
}

// Run reports until ctx ends, and then leaves the condition as it is.
func (r *Reporter) Run(ctx context.Context) {
	klog.InfoS("Starting", "node", r.settings.Node, "condition", r.settings.ConditionType,
		"probe", r.settings.Probe.String(),
		"interval", r.settings.Interval, "heartbeat", r.settings.Heartbeat, "impersonate", r.settings.Impersonate)
	defer r.metrics.serve(r.settings.MetricsAddress)()

	// Probing and writing run apart, so that a slow agent delays no heartbeat and a
	// slow API server no probe. Only the latest verdict waits between them.
	latest := make(chan verdict, 1)
	go func() {
		defer close(latest)
		for v := range r.verdicts(ctx) {
			select {
			case <-latest:
			default:
			}
			latest <- v
		}
	}()
	r.publish(ctx, latest)
}

// Once probes until a threshold is met, writes the condition, and says whether it is True.
func (r *Reporter) Once(ctx context.Context) (healthy bool, err error) {
	var v verdict
	for v = range r.verdicts(ctx) {
		if v.settled {
			break
		}
	}
	backoff := newBackoff()
	for attempt := 1; ctx.Err() == nil; attempt++ {
		if _, err = r.write(ctx, v); err == nil || attempt == onceAttempts {
			return v.healthy(), err
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
	return false, context.Cause(ctx)
}

// verdicts yields the verdict after each probe, until ctx ends.
func (r *Reporter) verdicts(ctx context.Context) iter.Seq[verdict] {
	return func(yield func(verdict) bool) {
		v := verdict{failureThreshold: r.settings.FailureThreshold, successThreshold: r.settings.SuccessThreshold}
		ticker := time.NewTicker(r.settings.Interval)
		defer ticker.Stop()
		for {
			start := time.Now()
			result := r.runner.Run(ctx)
			if ctx.Err() != nil {
				return // A probe cut short says nothing about the agent.
			}
			r.metrics.probed(result.Outcome, time.Since(start))
			klog.V(2).InfoS("Probed", "outcome", result.Outcome, "message", result.Message)
			if v = v.after(result); !yield(v) {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
	}
}

// publish writes at start, on a change and at each heartbeat, until the channel closes.
func (r *Reporter) publish(ctx context.Context, latest <-chan verdict) {
	var (
		v       verdict
		timer   <-chan time.Time // The next heartbeat, or the next retry; nil while a write is due.
		failure string           // Why the last write failed.
	)
	backoff := newBackoff()
	for {
		select {
		case <-timer:
		case next, open := <-latest:
			if !open {
				return
			}
			v = next
			stored := r.writer.Stored()
			if _, wanted := v.choose(stored.Status); !wanted || timer != nil && (failure != "" || !v.changes(stored)) {
				r.metrics.writes.WithLabelValues(writeSkipped).Inc()
				continue
			}
		}
		written, err := r.write(ctx, v)
		if ctx.Err() != nil {
			timer = nil
			continue // The channel closes once the probe has cleaned up.
		}
		failure = logFailure(failure, err)
		switch {
		case err != nil:
			timer = time.After(backoff.Step())
		case written:
			timer, backoff = time.After(heartbeatDelay(r.settings.Heartbeat)), newBackoff()
		default:
			timer = nil
		}
	}
}

func (r *Reporter) write(ctx context.Context, v verdict) (bool, error) {
	before := r.writer.Stored()
	written, err := r.writer.Write(ctx, v.choose, time.Now())
	r.metrics.wrote(written, err)
	if now := r.writer.Stored(); written && (now.Status != before.Status || now.Reason != before.Reason) {
		klog.InfoS("Wrote the condition",
			"type", now.Type, "status", now.Status, "reason", now.Reason, "message", now.Message)
	}
	return written, err
}

// logFailure logs a cause only when it changes, and returns the current one.
func logFailure(last string, err error) string {
	if err == nil {
		if last != "" {
			klog.InfoS("Writes work again")
		}
		return ""
	}
	if err.Error() != last {
		// Not structured: that would escape the quotes in a rule that is there to be copied.
		klog.Errorf("Cannot write the condition, and will keep trying: %v", err)
	}
	return err.Error()
}

// heartbeatDelay spreads the nodes' writes. It only ever shortens the period, which
// so stays a bound that a rule's maxHeartbeatAge can rely on.
func heartbeatDelay(period time.Duration) time.Duration {
	return period - rand.N(period/10+1)
}

func newBackoff() wait.Backoff {
	return wait.Backoff{
		Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt32, Cap: 20 * time.Second,
	}
}
