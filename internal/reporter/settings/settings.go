// Package settings reads the reporter's flags and environment variables.
package settings

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
)

// The default periods.
const (
	DefaultInterval  = 30 * time.Second
	DefaultHeartbeat = 5 * time.Minute
)

// maxTypeLength is the longest condition type that a rule can name.
const maxTypeLength = 316

// ErrVersion is what Parse returns for --version, as it returns flag.ErrHelp for --help.
var ErrVersion = errors.New("version requested")

// Kubernetes acts on these itself. For all but Ready, True even means broken.
var builtInTypes = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}

// Settings are the reporter's checked settings.
type Settings struct {
	Node, ConditionType                string
	Probe                              probe.Probe
	Interval, Timeout, Heartbeat       time.Duration
	FailureThreshold, SuccessThreshold int
	Impersonate, Once                  bool
	Kubeconfig                         string
	// MetricsAddress is empty when nothing is to be served.
	MetricsAddress string
	// Warnings name the values that gave way to their defaults.
	Warnings []string
}

// values holds each setting as it was given.
type values map[Setting]string

// Parse reads flags, and for those not given their variables. It also applies klog's flags.
func Parse(args []string, getenv func(string) string) (Settings, error) {
	v, err := read(args, getenv)
	if err != nil {
		return Settings{}, err
	}
	if wanted, _ := strconv.ParseBool(v[showVersion]); wanted {
		return Settings{}, ErrVersion
	}
	s := Settings{Node: v[nodeName], ConditionType: v[conditionType], Kubeconfig: v[kubeconfig]}
	if v[metricsAddress] != "0" {
		s.MetricsAddress = v[metricsAddress]
	}
	// Existing manifests may hold bad values of these three, and must still start.
	s.Interval = lenient(v, checkInterval, parseDuration, &s.Warnings)
	s.Heartbeat = lenient(v, heartbeatPeriod, parseDuration, &s.Warnings)
	s.Impersonate = lenient(v, impersonateNode, parseSwitch, &s.Warnings)

	var errs [7]error
	_, errs[0] = strict(v, nodeName, parseNodeName)
	_, errs[1] = strict(v, conditionType, parseType)
	s.Probe, errs[2] = v.probe()
	s.Timeout, errs[3] = strict(v, checkTimeout, parseDuration)
	s.FailureThreshold, errs[4] = strict(v, failureThreshold, parseCount)
	s.SuccessThreshold, errs[5] = strict(v, successThreshold, parseCount)
	s.Once, errs[6] = strict(v, once, parseSwitch)
	return s, cmp.Or(errs[:]...)
}

func read(args []string, getenv func(string) string) (values, error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	klog.InitFlags(flags)
	v := values{}
	for _, s := range All() {
		// Trimming drops the line ends that environment files and YAML blocks leave.
		set := func(value string) error {
			v[s] = cmp.Or(strings.TrimSpace(value), s.Default)
			return nil
		}
		_ = set(getenv(s.Variable))
		if s.Value == "" {
			flags.BoolFunc(s.Flag, s.Usage, set)
		} else {
			flags.Func(s.Flag, s.Usage, set)
		}
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("found an argument that is no flag; "+
			"write a switch as --once=true, and a command as a JSON list in %s", checkExec)
	}
	return v, nil
}

func strict[T any](v values, s Setting, parse func(string) (T, error)) (value T, err error) {
	if v[s] == "" {
		return value, fmt.Errorf("%s is required", s)
	}
	if value, err = parse(v[s]); err != nil {
		return value, fmt.Errorf("%s is %q, but %w", s, v[s], err)
	}
	return value, nil
}

func lenient[T any](v values, s Setting, parse func(string) (T, error), warnings *[]string) T {
	value, err := strict(v, s, parse)
	if err != nil {
		*warnings = append(*warnings, fmt.Sprintf("%v; using %s", err, s.Default))
		value, _ = parse(s.Default) // The tests parse every default.
	}
	return value
}

func parseDuration(value string) (time.Duration, error) {
	if duration, err := time.ParseDuration(value); err == nil && duration > 0 {
		return duration, nil
	}
	return 0, errors.New("must be a positive duration, such as 30s")
}

func parseCount(value string) (int, error) {
	if count, err := strconv.Atoi(value); err == nil && count > 0 {
		return count, nil
	}
	return 0, errors.New("must be a whole number of at least 1")
}

func parseSwitch(value string) (bool, error) {
	if on, err := strconv.ParseBool(value); err == nil {
		return on, nil
	}
	return false, errors.New("must be true or false")
}

func parseNodeName(value string) (string, error) {
	if len(validation.IsDNS1123Subdomain(value)) > 0 {
		return "", errors.New("must be a Node's name: lower-case letters, digits, '-' and '.'")
	}
	return value, nil
}

func parseType(value string) (string, error) {
	if slices.Contains(builtInTypes, value) {
		return "", errors.New("that type belongs to Kubernetes; choose your own, such as example.com/CNIReady")
	}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if len(value) > maxTypeLength || strings.ContainsFunc(value, unprintable) {
		return "", fmt.Errorf("must be at most %d printable characters", maxTypeLength)
	}
	return value, nil
}
