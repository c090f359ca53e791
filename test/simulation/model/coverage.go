package model

// noteFeatures counts the writes that surely use a feature, to show that scenarios reach it.
func (h *hearing) noteFeatures(o *options, after *node) {
	r, was := o.rule.rule, h.n.under(o.rule.UID)
	becomes := func(is func(standing) bool) bool {
		return !was.every(is) && o.every(func(o option) bool { return is(o.standing) })
	}
	holds, releases := !h.n.has(r.taint()) && becomes(holding), was.every(holding) && !after.has(r.taint())
	placed := holds && o.every(func(o option) bool { return o.placed })
	for feature, used := range map[string]bool{
		"holds":                               holds,
		"releases":                            releases,
		"rechecks":                            r.rechecks(h.recheck) && r.enforces(h.n),
		"reboots":                             becomes(func(s standing) bool { return s.rebooted == h.n }),
		"holds under maxHeld":                 placed && r.Spec.MaxHeld != nil,
		"holds under the default limit":       placed && r.Spec.MaxHeld == nil && !o.some(failsFreely),
		"holds under holdAfter":               placed && r.Spec.HoldAfter != nil,
		"holds for checks under holdAfter":    placed && r.Spec.HoldAfter != nil && r.statusMet(h.n),
		"releases under releaseAfter":         releases && r.Spec.ReleaseAfter != nil,
		"holds and releases under daemonSets": (holds || releases) && r.hasDaemonSets(),
		"unschedulable nodes under maxHeld":   placed && r.Spec.MaxHeld != nil && !h.n.schedulable(),
		"holds that came to need a place":     was.some(placeless) && o.every(needsPlace),
	} {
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
