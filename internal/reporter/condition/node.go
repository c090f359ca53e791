package condition

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Status is a condition's status. It is empty while the Node lacks the condition.
type Status string

// The statuses that the reporter writes.
const (
	True  Status = "True"
	False Status = "False"
)

// Condition is a node condition as the API server serves it.
type Condition struct {
	Type               string `json:"type"`
	Status             Status `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastHeartbeatTime  string `json:"lastHeartbeatTime"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

// sighting is a condition and its place in the Node's list, or -1 if it is absent.
type sighting struct {
	Condition
	index int
}

func find(node []byte, conditionType string) (*sighting, error) {
	var parsed struct {
		Status struct{ Conditions []Condition }
	}
	if err := json.Unmarshal(node, &parsed); err != nil {
		return nil, fmt.Errorf("decode the node: %w", err)
	}
	found := &sighting{
		index: slices.IndexFunc(parsed.Status.Conditions, func(c Condition) bool { return c.Type == conditionType }),
	}
	if found.index >= 0 {
		found.Condition = parsed.Status.Conditions[found.index]
	}
	return found, nil
}

// patch returns a request that writes next and touches nothing else. Where the
// condition exists, it fails unless that is still as seen: only so can a write
// without a read keep lastTransitionTime true.
func patch(seen *sighting, next Condition) (call, []byte) {
	value := encode(next)
	if seen.index < 0 {
		return mergeStatus, fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, value)
	}
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	path := fmt.Sprintf("/status/conditions/%d", seen.index)
	test := func(field, want string) operation {
		return operation{"test", path + "/" + field, encode(want)}
	}
	operations := []operation{test("type", seen.Type), test("status", string(seen.Status))}
	if seen.LastTransitionTime != "" {
		operations = append(operations, test("lastTransitionTime", seen.LastTransitionTime))
	}
	return editStatus, encode(append(operations, operation{"replace", path, value}))
}

// replace returns the Node with next in it. All else stays raw, so that an update
// keeps fields that are newer than this program.
func replace(node []byte, seen *sighting, next Condition) ([]byte, error) {
	var object map[string]json.RawMessage
	var conditions []json.RawMessage
	status := map[string]json.RawMessage{}
	err := json.Unmarshal(node, &object)
	if err == nil {
		err = json.Unmarshal(object["status"], &status)
	}
	if list, ok := status["conditions"]; ok {
		err = json.Unmarshal(list, &conditions)
	}
	if err != nil {
		return nil, fmt.Errorf("decode the node: %w", err)
	}
	if seen.index < 0 {
		conditions = append(conditions, encode(next))
	} else {
		conditions[seen.index] = encode(next)
	}
	status["conditions"] = encode(conditions)
	object["status"] = encode(status)
	return encode(object), nil
}

// encode is for values made of strings and of JSON that has just been decoded, which cannot fail to encode.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
