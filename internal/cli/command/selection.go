package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Selection is the --rule and --selector flags of a command that changes nodes. Both may be repeated.
type Selection struct{ Rules, Selectors []string }

// Validate refuses a blank value: an unset shell variable must not widen the command to every node, or every rule.
func (s *Selection) Validate() error {
	blank := func(value string) bool { return strings.Trim(value, ", \t") == "" }
	switch {
	case slices.ContainsFunc(s.Selectors, blank):
		return errors.New("--selector is empty: give a label selector, such as pool=gpu")
	case slices.ContainsFunc(s.Rules, blank):
		return errors.New("--rule is empty: give a rule's name")
	}
	if _, err := labels.Parse(s.Selector()); err != nil {
		return fmt.Errorf("--selector does not parse: %w", err)
	}
	return nil
}

// Selector matches the nodes that all the selectors match.
func (s *Selection) Selector() string { return strings.Join(s.Selectors, ",") }
