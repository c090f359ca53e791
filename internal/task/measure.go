package task

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	// FewestPeers is how many a number needs to be compared with.
	FewestPeers = 5
	// enoughPeers give a deviation that is right to about a fifth. That of five is often half or twice the true one.
	enoughPeers = 30
	// deviations is how many robust standard deviations from its peers' median a good node may be.
	deviations = 3
	// normalScale makes a median absolute deviation estimate the standard deviation of normal noise.
	normalScale  = 1.4826
	lineInResult = 80
)

var (
	measurementName = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9_.]{0,62}$`)
	// decimal is narrower than what strconv takes, which has hexadecimal numbers and words.
	decimal = regexp.MustCompile(`^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$`)
)

// ReadNumbers returns the numbers in a termination message. Any other line is text, unless it is about one of the
// measurements: then it is a fault, which is described.
func ReadNumbers(message string, wanted []v1alpha1.Measurement) (numbers []v1alpha1.Measured, fault string) {
	var others []v1alpha1.Measured
	for i, line := range strings.Split(message, "\n") {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		name, written, isPair := strings.Cut(line, "=")
		number := v1alpha1.Measured{Name: strings.TrimSpace(name)}
		value, flaw := readNumber(strings.TrimSpace(written))
		number.Value = format(value, 12)
		switch isWanted := slices.ContainsFunc(wanted, func(m v1alpha1.Measurement) bool { return m.Name == number.Name }); {
		case !isPair || !measurementName.MatchString(number.Name):
		case !isWanted && flaw == "" && !has(others, number.Name):
			others = append(others[:min(len(others), v1alpha1.MaxMeasured)], number)
		case !isWanted:
		case flaw != "" || has(numbers, number.Name):
			return nil, fmt.Sprintf("line %d of its termination message, %q, %s",
				i+1, text.Plain(line, lineInResult), cmp.Or(flaw, "repeats the name "+number.Name))
		default:
			numbers = append(numbers, number)
		}
	}
	numbers = append(numbers, others...)
	return numbers[:min(len(numbers), v1alpha1.MaxMeasured)], ""
}

func readNumber(written string) (value float64, flaw string) {
	value, err := strconv.ParseFloat(written, 64)
	switch {
	case math.IsInf(value, 0) || math.IsNaN(value):
		return 0, "has a number that is not finite"
	case err == nil && decimal.MatchString(written):
		return value, ""
	case strings.Contains(written, ","):
		return 0, "has a comma: write a number such as 1612.5"
	case strings.ContainsAny(written, "0123456789"):
		return 0, "has more than a number after the =: leave out the unit"
	}
	return 0, "has no number after the ="
}

func has(numbers []v1alpha1.Measured, name string) bool {
	return slices.ContainsFunc(numbers, func(m v1alpha1.Measured) bool { return m.Name == name })
}

func format(value float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	if size := math.Abs(rounded); size >= 1e-6 && size < 1e15 {
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

// Weighing is what a test's limits say about its numbers.
type Weighing struct {
	// Numbers has what was found about the peers of each.
	Numbers []v1alpha1.Measured
	// Reason is TaskBadMeasurement, TaskOutOfRange or TaskOutlier, or empty if the numbers pass. Result has the words.
	Reason v1alpha1.TaskReason
	Result string
	// Uncompared says that some number has too few peers.
	Uncompared bool
	// Uncertain says that some number is past its percentage, so that the deviation decides, and that of few peers.
	Uncertain bool
}

// Weigh judges the numbers of one attempt, or of both ranks of a pair. It changes none of its arguments.
func Weigh(limits []v1alpha1.Measurement, numbers []v1alpha1.Measured, peers Peers) Weighing {
	w := Weighing{Numbers: slices.Clone(numbers)}
	var passed, missing, outOfRange, outliers []string
	for _, limit := range limits {
		if !has(numbers, limit.Name) {
			missing = append(missing, fmt.Sprintf("its termination message has no line %s=NUMBER", limit.Name))
		}
		for i := range w.Numbers {
			switch number := &w.Numbers[i]; {
			case number.Name != limit.Name:
			case beyondRange(limit, number) != "":
				outOfRange = append(outOfRange, beyondRange(limit, number))
			case limit.Compares() && w.isOutlier(limit, number, peers):
				outliers = append(outliers, number.String())
			default:
				passed = append(passed, number.String())
			}
		}
	}
	w.conclude(missing, v1alpha1.TaskBadMeasurement)
	w.conclude(outOfRange, v1alpha1.TaskOutOfRange)
	w.conclude(outliers, v1alpha1.TaskOutlier)
	if w.Reason == "" {
		w.Result = strings.TrimSuffix("passed: "+strings.Join(passed, ", "), ": ")
	}
	if w.Reason == "" && w.Uncompared {
		w.Result += fmt.Sprintf("; not compared, as there are fewer than %d peers", FewestPeers)
	}
	return w
}

func (w *Weighing) conclude(findings []string, reason v1alpha1.TaskReason) {
	if w.Reason == "" && len(findings) > 0 {
		w.Reason = reason
		w.Result = strings.Join(findings, ", ")
	}
}

func beyondRange(limit v1alpha1.Measurement, number *v1alpha1.Measured) string {
	switch {
	case limit.Min != "" && number.Float() < limit.Min.Float():
		return fmt.Sprintf("%s %s, want at least %s", number.Name, number.Value, limit.Min)
	case limit.Max != "" && number.Float() > limit.Max.Float():
		return fmt.Sprintf("%s %s, want at most %s", number.Name, number.Value, limit.Max)
	}
	return ""
}

// isOutlier also notes in the number what its peers have.
func (w *Weighing) isOutlier(limit v1alpha1.Measurement, number *v1alpha1.Measured, peers Peers) bool {
	values := make([]float64, 0, len(peers))
	for _, peer := range peers {
		for _, theirs := range peer.measurements {
			if theirs.Name == limit.Name {
				values = append(values, theirs.Float())
			}
		}
	}
	*number = v1alpha1.Measured{Name: number.Name, Value: number.Value, Peers: int32(len(values))}
	if len(values) < FewestPeers {
		w.Uncompared = true
		return false
	}
	middle, deviation := Spread(values)
	number.Median = format(middle, 4)
	number.Deviation = format(deviation, 2)
	distance, share := middle-number.Float(), limit.MaxBelowPeers
	if distance < 0 {
		distance, share = -distance, limit.MaxAbovePeers
	}
	if share == "" || distance <= share.Fraction()*math.Abs(middle) {
		return false
	}
	w.Uncertain = w.Uncertain || len(values) < enoughPeers
	return distance > deviations*deviation
}

// awaits says what would make the weighing surer, if anything. A node in service does not wait to be more sure, as it
// may get work meanwhile, and has another attempt.
func (w *Weighing) awaits(untainted bool) string {
	switch {
	case w.Reason == "" && w.Uncompared:
		return fmt.Sprintf("the numbers of %d peers", FewestPeers)
	case (w.Reason == "" || w.Reason == v1alpha1.TaskOutlier) && w.Uncertain && !untainted:
		return "the numbers of more peers"
	}
	return ""
}

// MorePeersAreDue says that a task's test is due on a node of its group that is not among its peers yet.
func MorePeersAreDue(t *Task, peers Peers, nodes []*Node) bool {
	return slices.ContainsFunc(nodes, func(node *Node) bool {
		return node.UID != t.Spec.NodeUID && peers[node.UID] == nil && slices.ContainsFunc(node.Tests, func(need TestNeed) bool {
			return need.State.Due() && peerGroupOf(t) == peerGroup{need.Check, need.TemplateDigest, need.Group}
		})
	})
}

// Spread returns the median of some values, and their robust standard deviation.
func Spread(values []float64) (middle, deviation float64) {
	values = slices.Clone(values)
	middle = median(values)
	for i, value := range values {
		values[i] = math.Abs(value - middle)
	}
	return middle, normalScale * median(values)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]/2 + values[len(values)/2]/2
}
