package apiserver

import (
	"maps"
	"time"
)

// After a backup the version leaps, as if the cluster had been busy. So after the restore it never
// catches up with what clients have seen, and no version is used twice. No client could detect that.
// Each leap is half the last one, to stay below the versions of earlier restores too.
const firstLeap = 1 << 50

// Backup is a snapshot of the store, which can be restored once.
type Backup struct {
	objects map[*Resource]map[string]Object
	version uint64
	at      time.Time
}

// Backup takes a snapshot.
func (s *Store) Backup() *Backup {
	backup := &Backup{objects: map[*Resource]map[string]Object{}, version: s.version, at: time.Now()}
	for resource, objects := range s.objects {
		backup.objects[resource] = maps.Clone(objects)
	}
	s.advance(firstLeap >> s.backups)
	s.backups++
	return backup
}

// RestoredAt is the time of the last restore, if any.
func (s *Store) RestoredAt() time.Time { return s.restoredAt }

// RestoredTo is the time of the backup that the last restore put in place.
func (s *Store) RestoredTo() time.Time { return s.restoredTo }

func (s *Store) restore(backup *Backup) {
	s.restoredTo = backup.at
	s.restoredAt = time.Now()
	note := func(resource *Resource, before, after Object) {
		change := Change{Resource: resource, Before: before, After: after, At: s.restoredAt}
		s.history[resource] = append(s.history[resource], change)
	}
	for _, resource := range resources {
		for key, before := range s.objects[resource] {
			if after := backup.objects[resource][key]; after != before {
				note(resource, before, after)
			}
		}
		for key, after := range backup.objects[resource] {
			if s.objects[resource][key] == nil {
				note(resource, nil, after)
			}
		}
	}
	s.objects, s.version, s.compacted = backup.objects, backup.version, backup.version
}
