package watchcache

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Cause is a kind of health. Each has its own mend.
type Cause int

// The causes. A mirror keeps the first error of a kind, as later ones differ only in detail.
const (
	Healthy Cause = iota
	NotSynced
	Forbidden
	Unauthorized
	NotServed
	// Refused is any other answer from the API server.
	Refused
	// Unreachable is no answer.
	Unreachable
)

// Classify returns the kind of a mirror's health.
func Classify(health error) Cause {
	var status apierrors.APIStatus
	switch {
	case health == nil:
		return Healthy
	case errors.Is(health, ErrNotSynced):
		return NotSynced
	case apierrors.IsForbidden(health):
		return Forbidden
	case apierrors.IsUnauthorized(health):
		return Unauthorized
	case apierrors.IsNotFound(health):
		return NotServed
	case errors.As(health, &status):
		return Refused
	}
	return Unreachable
}
