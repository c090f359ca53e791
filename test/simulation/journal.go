package simulation

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
)

// journal is the story of a run. Lines are formatted only if it is read.
type journal struct {
	lines []line
}

type line struct {
	at     time.Time
	format string
	args   []any
}

func (j *journal) add(format string, args ...any) {
	j.lines = append(j.lines, line{time.Now(), "    " + format, args})
}

func (j *journal) addStep(number int, text string) {
	j.lines = append(j.lines, line{time.Now(), "step %d: %s", []any{number, text}})
}

func (j *journal) String() string {
	var text strings.Builder
	for _, l := range j.lines {
		fmt.Fprintf(&text, "%s %s\n", l.at.UTC().Format("15:04:05.000"), fmt.Sprintf(l.format, l.args...))
	}
	return text.String()
}

// logSink takes a replica's log. It fails the run on a panic, which controller-runtime would only log.
type logSink struct {
	cluster *cluster
	replica string
}

func (s *logSink) Init(logr.RuntimeInfo)        {}
func (s *logSink) Enabled(level int) bool       { return s.cluster.verbose && level <= 1 }
func (s *logSink) WithName(string) logr.LogSink { return s }

// WithValues is called for each reconcile. Nothing else shows a loop that sends no request.
func (s *logSink) WithValues(...any) logr.LogSink {
	s.cluster.change(func(world) {
		if err := s.cluster.traffic.work(); err != nil {
			s.cluster.fail(err)
		}
	})
	return s
}

func (s *logSink) Info(_ int, message string, values ...any) {
	if !s.cluster.failed() {
		s.cluster.change(func(world) { s.cluster.journal.add("%s logs: %s %v", s.replica, message, values) })
	}
}

func (s *logSink) Error(err error, message string, values ...any) {
	if message == "Observed a panic" {
		s.cluster.fail(fmt.Errorf("%s panicked: %v", s.replica, values))
	}
	if s.cluster.verbose {
		s.Info(0, message, append(values, err)...)
	}
}
