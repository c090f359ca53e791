package expression

import (
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// hidden has the fields that are left out of the node that expressions get, and why.
var hidden = map[string]string{
	"node.apiVersion":               "it is always v1",
	"node.kind":                     "it is always Node",
	"node.metadata.managedFields":   "the controller does not keep it, to save memory",
	"node.metadata.resourceVersion": "it changes with each of the controller's own writes",
	"node.status.images":            "the controller does not keep it, to save memory",
}

// hiddenFields refuses an expression that reads a hidden field. It would give the same
// answer on every node, and so could hold them all for ever.
type hiddenFields struct{}

func (hiddenFields) Name() string { return "readiness.hiddenFields" }

func (hiddenFields) Validate(_ *cel.Env, _ cel.ValidatorConfig, tree *ast.AST, issues *cel.Issues) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if e.AsIdent() != variable || shadowed(e) {
			continue
		}
		if path := hiddenPath(e, variable); path != "" {
			issues.ReportErrorAtID(e.ID(), "expressions cannot see %s, because %s", path, hidden[path])
		}
	}
}

// hiddenPath follows the fields that are read from e, whose value is at path, to a hidden one.
func hiddenPath(e ast.NavigableExpr, path string) string {
	if hidden[path] != "" {
		return path
	}
	parent, ok := e.Parent()
	if !ok {
		return ""
	}
	if field := fieldRead(parent); field != "" {
		return hiddenPath(parent, fmt.Sprint(path, ".", field))
	}
	return ""
}

// fieldRead returns the f of x.f, has(x.f), x.?f, x["f"], x[?"f"] and "f" in x.
func fieldRead(e ast.Expr) string {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().FieldName()
	}
	if e.Kind() != ast.CallKind {
		return ""
	}
	var name types.String
	switch call := e.AsCall(); call.FunctionName() {
	case operators.OptSelect, operators.Index, operators.OptIndex:
		name, _ = call.Args()[1].AsLiteral().(types.String)
	case operators.In:
		name, _ = call.Args()[0].AsLiteral().(types.String)
	}
	return string(name)
}

// shadowed says that the identifier is a macro's own variable, as in list.all(node, node.kind == "x").
func shadowed(e ast.NavigableExpr) bool {
	parent, ok := e.Parent()
	if !ok {
		return false
	}
	if parent.Kind() == ast.ComprehensionKind {
		loop := parent.AsComprehension()
		if loop.IterVar() == variable && loop.IterRange().ID() != e.ID() {
			return true
		}
	}
	return shadowed(parent)
}
