package task

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/intern"
)

// Packed is a trimmed task in under half the room, as a cluster keeps thousands. It never changes.
type Packed struct {
	// like is the task without the fields below. The tasks of one test that ended alike share it.
	like *Task
	// texts has ownTexts one after another, and ends says where each ends.
	texts string
	ends  [textCount]uint32

	created, heldSince, dueAt, measuredAt, startedAt, finishedAt instant

	partner      *v1alpha1.PartnerTurn
	measurements []v1alpha1.Measured
}

// The places in ownTexts of those that are read without unpacking.
const (
	textName = iota
	textNode
	textNodeUID
	textPartner

	textCount = 8
)

func ownTexts(t *Task) [textCount]*string {
	return [...]*string{
		textName: &t.Name, textNode: &t.Spec.Node, textNodeUID: (*string)(&t.Spec.NodeUID), textPartner: &t.Spec.Partner,
		(*string)(&t.UID), &t.ResourceVersion, &t.Spec.BootID, &t.Status.Result,
	}
}

var likes intern.Table[*Task]

// Pack returns nil for nil, and where Trim does.
func Pack(source *Task) *Packed {
	if source == nil {
		return nil
	}
	t := Trim(source)
	if t == nil {
		return nil
	}
	status := &t.Status
	p := &Packed{
		created: instantOf(take(&t.CreationTimestamp.Time)), measuredAt: takeMoment(&status.MeasuredAt),
		startedAt: takeMoment(&status.StartedAt), finishedAt: takeMoment(&status.FinishedAt),
		measurements: slices.Clone(take(&status.Measurements)),
	}
	for i := range p.measurements {
		p.measurements[i].Name = intern.String(p.measurements[i].Name)
	}
	if since := take(&t.Spec.HeldSince); since != nil {
		p.heldSince = instantOf(since.Time)
	}
	if t.Spec.Test != nil {
		t.Spec.Test = new(*t.Spec.Test)
		p.dueAt = instantOf(take(&t.Spec.Test.DueAt.Time))
		p.partner = take(&t.Spec.Test.Partner)
	}
	var texts []string
	end := 0
	for i, text := range ownTexts(t) {
		end += len(*text)
		p.ends[i] = uint32(end)
		texts = append(texts, take(text))
	}
	p.texts = strings.Join(texts, "")
	key, _ := json.Marshal(t) // The API's types always encode.
	p.like = likes.Share(string(key), t)
	return p
}

// Unpack returns what Trim gave, or nil for nil.
func (p *Packed) Unpack() *Task {
	if p == nil {
		return nil
	}
	t := new(*p.like)
	for i, text := range ownTexts(t) {
		*text = p.text(i)
	}
	t.CreationTimestamp.Time = p.created.time()
	if p.heldSince != never {
		t.Spec.HeldSince = &metav1.Time{Time: p.heldSince.time()}
	}
	if t.Spec.Test != nil {
		t.Spec.Test = new(*t.Spec.Test)
		t.Spec.Test.DueAt.Time = p.dueAt.time()
		t.Spec.Test.Partner = p.partner
	}
	t.Status.Measurements = p.measurements
	t.Status.MeasuredAt = p.measuredAt.moment()
	t.Status.StartedAt = p.startedAt.moment()
	t.Status.FinishedAt = p.finishedAt.moment()
	return t
}

func (p *Packed) text(i int) string {
	if i == 0 {
		return p.texts[:p.ends[0]]
	}
	return p.texts[p.ends[i-1]:p.ends[i]]
}

func (p *Packed) name() string              { return p.text(textName) }
func (p *Packed) phase() v1alpha1.TaskPhase { return p.like.Status.Phase }

func (p *Packed) nodeUID(rank int) types.UID {
	if rank == 1 {
		return p.partner.NodeUID
	}
	return types.UID(p.text(textNodeUID))
}

// before is Before.
func (p *Packed) before(other *Packed) bool {
	return p.phase().Finished() && (!other.phase().Finished() || p.endedAt().Before(other.endedAt()))
}

// Nodes returns the names of the task's node and of its partner, if it has one.
func (p *Packed) Nodes() []string {
	if p.partner == nil {
		return []string{p.text(textNode)}
	}
	return []string{p.text(textNode), p.text(textPartner)}
}

// endedAt is EndedAt.
func (p *Packed) endedAt() time.Time {
	switch {
	case !p.phase().Finished():
		return time.Time{}
	case p.finishedAt == never:
		return p.created.time().UTC()
	}
	return p.finishedAt.time().UTC()
}

// take leaves the zero value behind.
func take[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}

// instant is Unix microseconds, which is all that the API server stores of a time.
type instant int64

const never instant = 0

func instantOf(t time.Time) instant {
	if t.IsZero() {
		return never
	}
	return instant(t.UnixMicro())
}

func takeMoment(field **metav1.MicroTime) instant {
	if at := take(field); at != nil {
		return instantOf(at.Time)
	}
	return never
}

func (i instant) time() time.Time {
	if i == never {
		return time.Time{}
	}
	return time.UnixMicro(int64(i))
}

func (i instant) moment() *metav1.MicroTime {
	if i == never {
		return nil
	}
	return &metav1.MicroTime{Time: i.time()}
}
