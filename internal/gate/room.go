package gate

import (
	"encoding/json"
	"maps"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// annotationRoom returns how many more bytes of annotations the API server would take.
func annotationRoom(annotations map[string]string) int {
	room := apivalidation.TotalAnnotationSizeLimitB
	for key, value := range annotations {
		room -= len(key) + len(value)
	}
	return room
}

// fits says that the API server would take the annotations as planned so far.
func (d *decision) fits() bool {
	return annotationRoom(edit(maps.Clone(d.node.Annotations), d.plan.Annotations)) >= 0
}

// annotateIfFits leaves the plan as it is, and returns false, if there is no room.
func (d *decision) annotateIfFits(key string, value *string) bool {
	before := maps.Clone(d.plan.Annotations)
	d.annotate(key, value)
	if d.fits() {
		return true
	}
	d.plan.Annotations = before
	return false
}

// storeWhatFits cuts a plan's annotations down to what the API server takes, as it would refuse the
// taints along with them. It returns the record as it will be stored.
//
// Whatever frees room is written. Markers come next: the hold that ends with one has just freed its
// room, and without it the node would be held again. Then each entry is stored whole, or learns nothing new.
func (d *decision) storeWhatFits(rulings []ruling, wanted Record) Record {
	for i := range rulings {
		if rulings[i].Completes {
			d.annotate(rulings[i].Rule.markerKey(), nil)
		}
	}
	stored := make(Record, len(wanted))
	for uid, entry := range wanted {
		stored.set(uid, entry.inPlaceOf(d.record[uid]))
	}
	d.annotate(v1alpha1.RecordAnnotation, stored.encode())
	if !d.fits() {
		// Someone else wrote the record, and more tightly than we do.
		delete(d.plan.Annotations, v1alpha1.RecordAnnotation)
		stored = maps.Clone(d.record)
	}
	for i := range rulings {
		if r := &rulings[i]; r.Completes && !d.annotateIfFits(r.Rule.markerKey(), r.Rule.markerValue()) {
			r.Completes, r.NoRoom = false, true
		}
	}
	for i := range rulings {
		r, uid := &rulings[i], rulings[i].Rule.UID
		grown := maps.Clone(stored)
		grown.set(uid, wanted[uid])
		if stored[uid].equal(grown[uid]) || d.annotateIfFits(v1alpha1.RecordAnnotation, grown.encode()) {
			stored = grown
		} else {
			r.NoRoom = true
		}
		if r.NoRoom {
			d.doWithout(r, stored[uid])
		}
	}
	return stored
}

// doWithout takes back what a ruling says about an entry that is not stored.
func (d *decision) doWithout(r *ruling, stored Entry) {
	d.plan.NoRoom = true
	r.changesEntry, r.FirstPass = !stored.equal(d.record[r.Rule.UID]), false
	r.memory.unrecordedHold = r.memory.unrecordedHold || r.Held && !stored.Holds()
	if r.Held && r.State != StateFrozen {
		r.memory.holdNeedsNoRun = r.memory.unrecordedHold && !r.entry.awaitsTest()
	}
	if r.State == StateHeld && stored.HeldSince.IsZero() {
		// With no start on record, there is no deadline.
		r.HeldSince, r.Due = time.Time{}, time.Time{}
	}
	if r.Joining && d.young() {
		// With nothing on record, the node counts as joining only while it is young.
		d.wakeAt(d.node.CreationTimestamp.Add(joiningWindow))
	}
}

// inPlaceOf returns as much of the entry as takes no more room than the old one: all of it, or else
// the old one less the keys that have been dropped. It goes by the stored form, to cover every key.
func (e Entry) inPlaceOf(old Entry) Entry {
	wanted, size := e.keys()
	keys, oldSize := old.keys()
	if size <= oldSize {
		return e
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return wanted[key] == nil })
	var rest Entry
	data, _ := json.Marshal(keys) // All of this was an entry a moment ago, so it encodes and decodes.
	_ = json.Unmarshal(data, &rest)
	return rest
}

func (e Entry) keys() (keys map[string]json.RawMessage, size int) {
	data, _ := json.Marshal(e)
	_ = json.Unmarshal(data, &keys)
	return keys, len(data)
}
