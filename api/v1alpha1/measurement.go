package v1alpha1

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxMeasured is how many numbers a task keeps of one pod.
const MaxMeasured = 16

// Measurement has the limits for one number of a test.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max) || has(self.maxBelowPeers) || has(self.maxAbovePeers)",message="a measurement needs a limit: add min, max, maxBelowPeers or maxAbovePeers"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || double(self.min) <= double(self.max)",message="min must not be above max"
type Measurement struct {
	// What stands before the = in the test's line.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z][-A-Za-z0-9_.]*$')",message="name must be letters, digits, '-', '_' or '.', starting with a letter"
	Name string `json:"name"`

	// The attempt fails if the number is below this. Quote it in YAML.
	// +optional
	Min Number `json:"min,omitempty"`

	// The attempt fails if the number is above this. Quote it in YAML.
	// +optional
	Max Number `json:"max,omitempty"`

	// The attempt fails if the number is this far below the median of its peers, and also further than three of their
	// robust standard deviations.
	// +optional
	MaxBelowPeers Percent `json:"maxBelowPeers,omitempty"`

	// The same, for a number above the median.
	// +optional
	MaxAbovePeers Percent `json:"maxAbovePeers,omitempty"`
}

// Compares says that the number is judged against those of peers.
func (m Measurement) Compares() bool { return m.MaxBelowPeers != "" || m.MaxAbovePeers != "" }

// Number is a decimal number as a string, as Kubernetes' APIs have no floats.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')",message="must be a number in quotes, with a decimal point and no unit, such as \"612.5\""
type Number string

// Float returns the number's value, or 0 if it is not set.
func (n Number) Float() float64 {
	value, _ := strconv.ParseFloat(string(n), 64) // The schema lets no other form in.
	return value
}

// Percent is a share, such as 10%.
//
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,4}([.][0-9]+)?%$')",message="must be a percentage, such as 10% or 2.5%"
type Percent string

// Fraction returns 0.1 for 10%.
func (p Percent) Fraction() float64 { return Number(strings.TrimSuffix(string(p), "%")).Float() / 100 }

// Measured is one number that a test wrote.
type Measured struct {
	// What stood before the =.
	Name string `json:"name"`

	// The number.
	Value string `json:"value"`

	// In a pair, the rank that wrote it.
	// +optional
	Rank int32 `json:"rank,omitempty"`

	// How many peers the number was compared with.
	// +optional
	Peers int32 `json:"peers,omitempty"`

	// The median of those peers' numbers.
	// +optional
	Median string `json:"median,omitempty"`

	// Their robust standard deviation: 1.4826 times their median absolute deviation.
	// +optional
	Deviation string `json:"deviation,omitempty"`
}

// Float returns the number's value.
func (m Measured) Float() float64 { return Number(m.Value).Float() }

// String gives the number and, if it was compared, what its peers have.
func (m Measured) String() string {
	if m.Median == "" {
		return m.Name + " " + m.Value
	}
	return fmt.Sprintf("%s %s; %d peers have %s ± %s", m.Name, m.Value, m.Peers, m.Median, m.Deviation)
}
