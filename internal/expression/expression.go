// Package expression compiles and runs the CEL of a rule's expression checks.
package expression

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/utils/ptr"
)

// CostLimit bounds one run, in CEL's cost units. It is a twentieth of the API
// server's own limit, because an expression runs on every node.
const CostLimit = 50_000

// variable is the name under which expressions get the node.
const variable = "node"

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable(variable, cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.OptionalTypes(),
		cel.ASTValidators(
			cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals(),
			hiddenFields{},
		),
		ext.Strings(ext.StringsVersion(2)),
		ext.Sets(),
		library.Lists(),
		library.Regex(),
		library.Quantity(),
		library.SemverLib(library.SemverVersion(1)),
	)
})

// Program is a compiled expression. It is safe for concurrent use.
type Program struct{ program cel.Program }

// Compile checks an expression over `node`, and prepares it to run.
func Compile(source string) (*Program, error) {
	program, err := compile(source, cel.BoolType, "true or false")
	if err != nil {
		return nil, err
	}
	return &Program{program}, nil
}

// Message is a compiled messageExpression. It is safe for concurrent use.
type Message struct{ program cel.Program }

// CompileMessage is Compile for an expression that gives a string.
func CompileMessage(source string) (*Message, error) {
	program, err := compile(source, cel.StringType, "a string")
	if err != nil {
		return nil, err
	}
	return &Message{program}, nil
}

func compile(source string, want *cel.Type, wanted string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		line, column := first.Location.Line(), first.Location.Column()+1
		return nil, fmt.Errorf("line %d, column %d: %s", line, column, first.Message)
	}
	if result := ast.OutputType(); !result.IsAssignableType(want) {
		return nil, fmt.Errorf("it gives %s, not %s", result, wanted)
	}
	return env.Program(ast,
		cel.CostLimit(CostLimit), cel.CostTracking(&library.CostEstimator{}), cel.EvalOptions(cel.OptOptimize))
}

// Input is a node in the form that programs read.
type Input struct{ variables map[string]any }

// NewInput converts a node once, for any number of programs.
func NewInput(node *corev1.Node) (Input, error) {
	value, err := runtime.DefaultUnstructuredConverter.ToUnstructured(node)
	return Input{map[string]any{variable: value}}, err
}

// Result is what an expression gives for a node.
type Result struct {
	Passed bool
	// Cost is what the run took, in CEL's cost units. It is set beside an error too.
	Cost uint64
}

// Run evaluates the expression.
func (p *Program) Run(input Input) (Result, error) {
	value, cost, err := evaluate(p.program, input)
	if err != nil {
		return Result{Cost: cost}, err
	}
	passed, ok := value.(types.Bool)
	if !ok {
		return Result{Cost: cost}, fmt.Errorf("it gave %s, not true or false", value.Type().TypeName())
	}
	return Result{Passed: bool(passed), Cost: cost}, nil
}

// Run returns the message. As in a ValidatingAdmissionPolicy there is none if the
// expression fails, or gives anything but one line of text.
func (m *Message) Run(input Input) (message string, cost uint64) {
	value, cost, err := evaluate(m.program, input)
	result, _ := value.(types.String)
	message = strings.TrimSpace(string(result))
	if err != nil || strings.Contains(message, "\n") {
		return "", cost
	}
	return message, cost
}

func evaluate(program cel.Program, input Input) (value ref.Val, cost uint64, err error) {
	value, details, err := program.Eval(input.variables)
	cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err)
	if ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return nil, CostLimit, fmt.Errorf("it exceeded its cost limit of %d: simplify it", CostLimit)
	}
	return value, ptr.Deref(details.ActualCost(), 0), err
}
