package apiserver

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Effect is what a fault does to a request.
type Effect string

// The effects.
const (
	Forbid      Effect = "are forbidden"
	Throttle    Effect = "get a 429 with Retry-After"
	Shed        Effect = "get a 429"
	Fail        Effect = "get a 500"
	Unreachable Effect = "cannot connect"
	LoseAnswer  Effect = "are served, but lose their answer"
	Hang        Effect = "hang"
	Late        Effect = "bring their events late"
	KeepRecord  Effect = "have their change of the record undone by admission"
)

// Interruption is what happens to an open watch.
type Interruption string

// The interruptions.
const (
	Close   Interruption = "are closed"
	Reset   Interruption = "are reset"
	Expire  Interruption = "end with a 410 in the stream"
	Silence Interruption = "go silent, and stay open"
)

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	errReset   = &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	errFault   = errors.New("a simulated fault")

	refusals = map[Effect]error{
		Forbid:      apierrors.NewForbidden(schema.GroupResource{}, "", errFault),
		Throttle:    apierrors.NewTooManyRequests(errFault.Error(), 1),
		Shed:        apierrors.NewTooManyRequests(errFault.Error(), 0),
		Fail:        apierrors.NewInternalError(errFault),
		Unreachable: errRefused,
	}
)

// Scope picks requests. An empty field picks all.
type Scope struct {
	Client   string
	Verbs    []Verb
	Resource *Resource
	Name     string
}

func (s Scope) has(r *Request) bool {
	return (s.Client == "" || s.Client == r.Client.Name) && (s.Verbs == nil || slices.Contains(s.Verbs, r.Verb)) &&
		(s.Resource == nil || s.Resource == r.Resource) && (s.Name == "" || s.Name == r.Name)
}

// Fault affects the requests in its scope for a time.
type Fault struct {
	Scope
	Effect Effect
	For    time.Duration
	// Delay is how late events are.
	Delay time.Duration
}

type activeFault struct {
	Fault
	ctx context.Context
	end context.CancelFunc
}

// Inject starts a fault.
func (s *Server) Inject(fault Fault) {
	ctx, end := context.WithTimeout(context.Background(), fault.For)
	s.Do(func(*Store) {
		s.faults = slices.DeleteFunc(s.faults, func(f *activeFault) bool { return f.ctx.Err() != nil })
		s.faults = append(s.faults, &activeFault{fault, ctx, end})
	})
}

// EndFaults ends all faults. Watches that have gone silent stay so: clients have to notice them.
func (s *Server) EndFaults() {
	s.Do(func(*Store) {
		for _, fault := range s.faults {
			fault.end()
		}
		s.faults = nil
	})
}

// Interrupt affects the watches that are open now.
func (s *Server) Interrupt(scope Scope, how Interruption) {
	s.Do(func(*Store) {
		for _, w := range s.watches {
			if scope.has(w.request) {
				w.interrupt(how)
			}
		}
	})
}

func (s *Server) faultOn(r *Request, effect Effect) *activeFault {
	for _, fault := range s.faults {
		if fault.Effect == effect && fault.has(r) && fault.ctx.Err() == nil {
			return fault
		}
	}
	return nil
}

func (s *Server) hasFault(r *Request) bool {
	return slices.ContainsFunc(s.faults, func(fault *activeFault) bool { return fault.has(r) && fault.ctx.Err() == nil })
}

// refusal returns the error of the oldest fault that keeps a request from being served.
func (s *Server) refusal(r *Request) error {
	for _, fault := range s.faults {
		if fault.has(r) && fault.ctx.Err() == nil && refusals[fault.Effect] != nil {
			return refusals[fault.Effect]
		}
	}
	return nil
}
