package starlarkgraph

// This file turns the errors of evaluation into diagnostics.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pi-graph/pigraph/engine/ir"
)

// CodeLimit is the code of a script that outgrew one of its bounds.
const CodeLimit = "STARLARK_LIMIT"

const (
	codeSyntax     = "STARLARK_SYNTAX"
	codeName       = "STARLARK_NAME"
	codeRuntime    = "STARLARK_ERROR"
	codeArgument   = "STARLARK_ARGUMENT"
	codeCondition  = "STARLARK_CONDITION"
	codeReference  = "STARLARK_REFERENCE"
	codeLoad       = "STARLARK_LOAD"
	codeFile       = "FILE_UNREADABLE"
	codeMain       = "NO_MAIN"
	codeDuplicate  = "DUPLICATE_NODE"
	codeUnusedNode = "UNUSED_NODE"
	codeUnusedFlow = "UNUSED_EDGE"
)

const (
	maxFindings     = 200
	maxMessageBytes = 4096
)

// A fault is an error of ours, with its code.
type fault struct {
	code, message string
	at            *target // within the failing call, or nil
}

func (f *fault) Error() string { return f.message }

func faultf(code, format string, args ...any) *fault {
	return &fault{code: code, message: fmt.Sprintf(format, args...)}
}

func codeOf(err error, fallback string) string {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.code
	}
	return fallback
}

func clip(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "…"
	}
	return strings.ToValidUTF8(message, "\uFFFD")
}

func (in *Interpreter) diagnostic(f *fault, stack starlark.CallStack) ir.Diagnostic {
	at, notes := in.place(stack, f.at)
	return ir.Diagnostic{Level: ir.Error, Code: f.code, Message: clip(f.message), Position: at, Notes: notes}
}

// report records an error of the running call that need not stop evaluation.
func (in *Interpreter) report(f *fault) { in.record(in.diagnostic(f, in.thread.CallStack())) }

// reportAt is like report, for an error in something that an earlier call made.
func (in *Interpreter) reportAt(where site, f *fault) { in.record(in.diagnosticAt(where, f)) }

// warnAt is like reportAt, for what is probably a slip but leaves the graph valid.
func (in *Interpreter) warnAt(where site, f *fault) {
	d := in.diagnosticAt(where, f)
	d.Level = ir.Warning
	in.warnings = withFinding(in.warnings, d)
}

func (in *Interpreter) diagnosticAt(where site, f *fault) ir.Diagnostic {
	d := in.diagnostic(f, in.thread.CallStack())
	if at, notes := in.locate(where); at.File != "" {
		d.Position = at
		d.Notes = notes
	}
	return d
}

func (in *Interpreter) record(d ir.Diagnostic) { in.mistakes = withFinding(in.mistakes, d) }

// withFinding adds a finding to a list, unless that has it. One slip in a helper or a loop is one finding.
func withFinding(findings ir.Diagnostics, d ir.Diagnostic) ir.Diagnostics {
	same := func(m ir.Diagnostic) bool { return m.Position == d.Position && m.Message == d.Message }
	if len(findings) >= maxFindings || slices.ContainsFunc(findings, same) {
		return findings
	}
	return append(findings, d)
}

// Where returns the author's place on a call stack, and notes for the callers of it.
func (in *Interpreter) Where(stack starlark.CallStack) (ir.Position, []ir.Note) {
	return in.place(stack, nil)
}

// Diagnose places and explains an error of [Interpreter.Exec] or
// [Interpreter.Call]. It returns at least one finding, unless err is nil.
func (in *Interpreter) Diagnose(err error) ir.Diagnostics {
	if err == nil {
		return nil
	}
	if invalid, ok := errors.AsType[*ir.InvalidError](err); ok {
		return invalid.Diagnostics
	}
	var stack starlark.CallStack
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if eval, ok := cause.(*starlark.EvalError); ok { //nolint:errorlint // the innermost is wanted
			err = eval
			stack = eval.CallStack
		}
	}
	if bad, ok := errors.AsType[syntax.Error](err); ok {
		return ir.Diagnostics{in.static(codeSyntax, bad.Pos, bad.Msg, stack)}
	}
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		var findings ir.Diagnostics
		for _, bad := range list[:min(len(list), maxFindings)] {
			code := codeSyntax
			if strings.HasPrefix(bad.Msg, "undefined") {
				code = codeName
			}
			findings = append(findings, in.static(code, bad.Pos, bad.Msg, stack))
		}
		return findings
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return ir.Diagnostics{in.diagnostic(f, stack)}
	}
	if reason, ok := strings.CutPrefix(err.Error(), "Starlark computation cancelled: "); ok {
		return ir.Diagnostics{in.diagnostic(&fault{code: CodeLimit, message: reason}, stack)}
	}
	if message, ok := strings.CutPrefix(err.Error(), "load: "); ok {
		message, _, _ = strings.Cut(message, " (did you mean _") // private names cannot be loaded
		return ir.Diagnostics{in.diagnostic(&fault{code: codeLoad, message: message}, stack)}
	}
	d := in.diagnostic(&fault{code: codeRuntime, message: err.Error()}, stack)
	return ir.Diagnostics{explain(d)}
}

// static places an error that was found before its file ran.
func (in *Interpreter) static(
	code string, pos syntax.Position, message string, loaders starlark.CallStack,
) ir.Diagnostic {
	d := ir.Diagnostic{Level: ir.Error, Code: code, Message: clip(message)}
	if s := in.files[pos.Filename()]; s != nil {
		d.Position = s.position(pos)
	}
	if len(loaders) > 0 {
		at, notes := in.place(loaders, nil)
		d.Notes = append([]ir.Note{{Message: "loaded here", Position: at}}, notes...)
	}
	return explain(d)
}

func errorsOf(ds ir.Diagnostics) ir.Diagnostics {
	return slices.DeleteFunc(ds, func(d ir.Diagnostic) bool { return d.Level != ir.Error })
}

// inSourceOrder returns findings in source order.
func inSourceOrder(ds ir.Diagnostics) ir.Diagnostics {
	return slices.SortedStableFunc(slices.Values(ds), func(a, b ir.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// suggest returns the end of a message that offers the nearest name, or "".
func suggest(name string, candidates []string) string {
	if nearest := ir.Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}
