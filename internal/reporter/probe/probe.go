// Package probe asks a local agent whether it is healthy.
package probe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Outcome is what a probe found. Its value is the reason of the node condition.
type Outcome string

// The outcomes, which all kinds of probe share.
const (
	Healthy   Outcome = "EndpointOK"
	Unhealthy Outcome = "EndpointNotReady"
	NoAnswer  Outcome = "EndpointConnectionError"
)

const (
	// MaxMessage is the longest message of a result, in bytes.
	MaxMessage = 512
	// maxRead is how much of an answer is kept, in bytes.
	maxRead = 4096
	// grace is how long a probe may take to clean up after its time limit.
	grace = 2 * time.Second
)

// Result is what one probe saw.
type Result struct {
	Outcome Outcome
	Message string
}

// Probe is one way to ask one agent.
type Probe struct {
	// target starts each message, and holds no credentials.
	target string
	check  func(context.Context) (Outcome, string)
}

// String says what is probed.
func (p Probe) String() string { return tidy(p.target) }

// Runner runs a probe under a time limit, one run at a time.
type Runner struct {
	Probe   Probe
	Timeout time.Duration

	running chan Result
}

// Run probes once. It returns even if the probe hangs in the kernel, as on a dead
// network mount, and starts no other until that one has ended.
func (r *Runner) Run(ctx context.Context) Result {
	if r.running != nil && len(r.running) == 0 {
		return r.result(NoAnswer, "an earlier probe still hangs")
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	done := make(chan Result, 1)
	go func() { done <- r.result(r.Probe.check(ctx)) }()

	late := r.result(NoAnswer, fmt.Sprintf("no answer within %s", r.Timeout))
	r.running = nil
	select {
	case result := <-done:
		if result.Outcome == NoAnswer && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return late
		}
		return result
	case <-ctx.Done():
	}
	select {
	case result := <-done:
		if result.Outcome != NoAnswer {
			return result
		}
	case <-time.After(grace):
		r.running = done
	}
	return late
}

func (r *Runner) result(outcome Outcome, seen string) Result {
	return Result{Outcome: outcome, Message: tidy(heading(r.Probe.target) + seen)}
}

// heading starts a message. It has its own limit, so that a long target leaves room for what was seen.
func heading(target string) string { return text.Plain(target, MaxMessage/2) + ": " }

var (
	urlUser  = regexp.MustCompile(`(\w://)[^/\s]*@`)
	urlQuery = regexp.MustCompile(`(\w://[^\s?]*)\?[^\s"']*`)
)

// tidy makes an agent's words fit for a Node, which far more people can read than the agent's log.
func tidy(s string) string { return text.Plain(scrub(s), MaxMessage) }

// scrub removes credentials from URLs, and joins the lines.
func scrub(s string) string {
	s = urlQuery.ReplaceAllString(urlUser.ReplaceAllString(s, "$1"), "$1")
	return strings.Join(strings.Fields(s), " ")
}

// withOutput appends an agent's own words, if it had any.
func withOutput(summary, output string) string {
	if strings.TrimSpace(output) == "" {
		return summary
	}
	return summary + ": " + output
}
