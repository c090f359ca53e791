package model

// noteFeatures counts the writes that surely use a feature, to show that scenarios reach it.
func (h *hearing) noteFeatures(o *options, after *node) {
	r, was := o.rule.rule, h.n.under(o.rule.UID)
	becomes := func(is func(standing) bool) bool {
		return !was.every(is) && o.every(func(o option) bool { return is(o.standing) })
	}
	holds, releases := !h.n.has(r.taint()) && becomes(holding), was.every(holding) && !after.has(r.taint())
	h.count(map[string]bool{
		"holds":                               holds,
		"releases":                            releases,
		"rechecks":                            r.rechecks(h.recheck) && r.enforces(h.n),
		"reboots":                             becomes(func(s standing) bool { return s.rebooted == h.n }),
		"releases under releaseAfter":         releases && r.Spec.ReleaseAfter != nil,
		"holds and releases under daemonSets": (holds || releases) && r.hasDaemonSets(),
		"holds that came to need a place":     was.some(placeless) && o.every(needsPlace),
	})
	if !holds || !o.every(func(o option) bool { return o.placed }) {
		return
	}
	h.count(map[string]bool{
		"holds under maxHeld":               r.Spec.MaxHeld != nil,
		"holds under the default limit":     r.Spec.MaxHeld == nil && !o.some(failsFreely),
		"holds under holdAfter":             r.Spec.HoldAfter != nil,
		"holds for checks under holdAfter":  r.Spec.HoldAfter != nil && r.statusMet(h.n),
		"unschedulable nodes under maxHeld": r.Spec.MaxHeld != nil && !h.n.schedulable(),
	})
}

func (h *hearing) count(features map[string]bool) {
	for feature, used := range features {
		if used {
			h.Checked[feature]++
		}
	}
}

func failsFreely(o option) bool { return o.failsFreely }
func placeless(s standing) bool { return s.footing == free }
func needsPlace(o option) bool {
	return !o.failsFreely && (o.waits || o.holds && !o.faulty && o.quarantined)
}
