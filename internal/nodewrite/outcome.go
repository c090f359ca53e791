package nodewrite

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Outcome is what became of a write.
type Outcome int

// The outcomes.
const (
	// Written is a patch that was stored as it was sent.
	Written Outcome = iota
	// Conflict is a patch that was not stored, because someone else had written the node.
	Conflict
	// Throttled is a patch that was not stored, because the API server is busy.
	Throttled
	// Refused is a patch that was not stored, for any other reason.
	Refused
	// Altered is a patch that admission changed before it was stored.
	Altered
	// Unsure is a patch with no clear answer, which may have been stored.
	Unsure
	// Gone is a patch for a node that does not exist.
	Gone
)

// ErrAltered is the error of the outcome Altered.
var ErrAltered = errors.New("a mutating admission webhook or policy undid the change: exempt the controller from it")

// OutcomeOf sorts the error of a request.
func OutcomeOf(err error) Outcome {
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		return Written
	case errors.Is(err, ErrAltered):
		return Altered
	case !errors.As(err, &answer):
		return Unsure
	}
	switch code := answer.Status().Code; {
	case code == http.StatusConflict:
		return Conflict
	case code == http.StatusTooManyRequests:
		return Throttled
	case code == http.StatusNotFound:
		return Gone
	case code >= http.StatusInternalServerError:
		return Unsure
	}
	return Refused
}
