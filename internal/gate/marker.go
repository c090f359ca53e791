package gate

import (
	"encoding/json"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// marker is the value of a completion marker.
type marker struct {
	RuleName string `json:"rule-name"`
}

func (r *Rule) markerKey() string { return v1alpha1.CompletionMarkerPrefix + string(r.UID) }

func (r *Rule) markerValue() *string {
	value, _ := json.Marshal(marker{r.Name}) // A string always encodes.
	return new(string(value))
}

// markersOn returns the keys of the rule's markers on a node. Older releases keyed them by name.
func (r *Rule) markersOn(node *corev1.Node) []string {
	var keys []string
	for _, key := range []string{r.markerKey(), v1alpha1.CompletionMarkerPrefix + r.Name} {
		if _, ok := node.Annotations[key]; ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// CompleteOn says that the node has completed the rule's bootstrap.
func (r *Rule) CompleteOn(node *corev1.Node) bool {
	return r.BootstrapOnly() && len(r.markersOn(node)) > 0
}

// orphanedMarker returns the rule of a completion marker that none of the rules has. It takes nothing else for one.
func (d *decision) orphanedMarker(annotation, value string) (record.RuleKey, bool) {
	uid, isMarker := strings.CutPrefix(annotation, v1alpha1.CompletionMarkerPrefix)
	if !isMarker {
		return "", false
	}
	for _, rule := range d.rules {
		if string(rule.UID) == uid {
			return "", false
		}
	}
	var m marker
	wellFormed := uuid.Validate(uid) == nil && json.Unmarshal([]byte(value), &m) == nil
	return record.KeyOf(m.RuleName, types.UID(uid)), wellFormed && m.RuleName != "" && m.RuleName != uid
}
