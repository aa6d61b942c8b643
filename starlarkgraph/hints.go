package starlarkgraph

// This file rewords the interpreter's errors for someone who knows Python.

import (
	"regexp"
	"strings"

	"github.com/pi-graph/pigraph/engine/ir"
)

// A habit is something that Python allows, known by the interpreter's message
// and by the source line. Both are regular expressions. In the line, ‸ marks
// the reported column, which for a syntax error is usually the end of a token.
type habit struct{ message, line, advice string }

// syntaxHabits replace the parser's message, which speaks only of tokens.
var syntaxHabits = []habit{
	{
		`got string literal`,
		`\b[fF]("|')[^‸]*‸|\b[fF]‸["']`,
		`there are no f-strings; write "text %s" % value, which also takes a reference such as node.out`,
	},
	{`invalid escape`, ``, `a backslash starts an unknown escape; write a raw string, such as r"\d+"`},
	{`got string literal`, `^\s*print\s`, `print is a function; write print("text")`},
	{
		``,
		`^\s*assert\b`,
		`there is no assert statement; write: if not ok: fail("why"), or in a test assert.eq(got, want)`,
	},
	{
		`got string literal`,
		`(^|["'])\s*("[^"]*"|'[^']*')‸`,
		`adjacent strings are not joined; put + or a comma between them, or use a """triple-quoted""" string`,
	},
	{
		``,
		`^\s*‸?(import|from)\b‸?\s`,
		`there is no import; the constructors, json and math are built in, ` +
			`and other files come from load("./lib.star", "name")`,
	},
	{``, `^\s*‸?class\b`, `there are no classes; write a function that returns a dict or struct(name = value)`},
	{
		``,
		`^\s*‸?(try|except|finally|raise)\b`,
		`there are no exceptions; stop with fail("why"), and handle a node's failure with on_error(...)`,
	},
	{``, `^\s*‸?with\b`, `there is no with statement; read a file with read_file("path")`},
	{``, `^\s*‸?(global|nonlocal)\b`, `a function cannot rebind an outer name; return the value instead`},
	{``, `^\s*‸?del\b`, `there is no del; write items.pop(key)`},
	{
		``,
		`^\s*‸?(async|await|yield)\b`,
		`there are no coroutines or generators; return a list, and run steps side by side with parallel(a, b)`,
	},
	{``, `^\s*‸?@`, `there are no decorators; make a function a node with call(id, fn)`},
	{``, `\bas‸?\s*=`, `as is a reserved word; write as_ = ...`},
	{``, `\bfrom‸?\s*=`, `from is a reserved word; write copy(path, source = ...), route(source, ...) or edge(a, b)`},
	{``, `\belse‸?\s*=`, `else is a reserved word; write default = ...`},
	{``, `\bnot‸?\s*=`, `not is a reserved word; write not_(condition)`},
	{``, `\s‸?is‸\s|‸is\s`, `there is no is; write == None or != None`},
	{`got for,`, ``, `there are no generator expressions; write a list: [x for x in items]`},
	{`got '?\*\*`, `[\w)\]]\s*‸?\*\*`, `there is no ** operator; write math.pow(x, y)`},
	{`got '?\*`, `[\[{,]\s*‸?\*`, `* and ** unpack only in a call; join lists with + and dicts with |`},
	{
		`got '(:|-)'`,
		`^\s*def\s.*(\w‸?:‸?\s*\w.*\)|-‸?>)|^\s*\w+‸?:‸?\s*\w.*=`,
		`there are no type annotations; remove them`,
	},
	{`does not associate`, ``, `comparisons do not chain; write a < b and b < c`},
	{`got ',', want ':'`, `\{`, `there are no set literals; write a list, or set([...])`},
	{
		`unexpected newline in string`,
		``,
		`the string does not end on its line; close it, or use a """triple-quoted""" string`,
	},
	{`unparenthesized tuple`, ``, `the line ends in a comma; remove it`},
	{`got '//'|got //`, ``, `a comment starts with #`},
	{
		`got '?[&|]`,
		`&‸?&|\|‸?\|`,
		`write all_of(a, b) or any_of(a, b) for conditions, and "and" or "or" for plain values`,
	},
	{`unexpected input character .[“”‘’]`, ``, `a curly quote does not start a string; write "`},
}

// otherHabits add to the interpreter's message.
var otherHabits = []habit{
	{`^got (identifier|string literal), want '[,\])}]'`, ``, `is a comma missing before this?`},
	{`^undefined: (true|false)\b`, ``, `write True or False`},
	{`^undefined: (null|nil|none)\b`, ``, `write None`},
	{
		`^undefined: (state|input|outputs)\b`,
		``,
		`the state exists only when the graph runs; write INPUT.task or node.out, or name it by path`,
	},
	{
		`^undefined: \w+|referenced before assignment`,
		`‸\w+\.out\b`,
		`for the output of a node that is defined further down, write OUT.id`,
	},
	{
		`unhandled index operation builtin`,
		`\b(list|dict)‸?\[`,
		`a list of text is the type [str], and an object {"name": str}`,
	},
	{`^undefined: START\b`, ``, `write graph(name, entry = node)`},
	{`^undefined: (end|End|__end__)\b`, ``, `write END`},
	{`^undefined: (StateGraph|Graph)\b`, ``, `write main = graph(name, entry = node, edges = [...])`},
	{`^undefined: open\b`, ``, `write read_file("path")`},
	{
		`^undefined: (os|sys|env|time|datetime|random|uuid|requests|subprocess)\b`,
		``,
		`a graph has no clock, randomness, environment or network; pass values as its input, or use a command node`,
	},
	{`^undefined: re\b`, ``, `test text with the condition matches(path, pattern), or with string methods`},
	{`^undefined: isinstance\b`, ``, `write type(x) == "string"`},
	{`^undefined: (map|filter)\b`, ``, `write [f(x) for x in items if ok(x)]`},
	{`^undefined: round\b`, ``, `write math.round(x)`},
	{
		`^undefined: (textwrap|dedent)\b`,
		``,
		`start the lines of the string at the margin, or keep it in a file for read_file("path")`,
	},
	{`^undefined: __name__\b`, ``, `the graph is the global main; write main = graph(...) at the top level`},
	{
		`^undefined: \w+$`,
		`\b(edge|when|route|on_error)\(|\b(default|to) *=`,
		`for a node that is defined further down, write its id as a string`,
	},
	{
		`referenced before assignment`,
		``,
		`define it above this line; a node that comes later can be named by its id as a string`,
	},
	{`unknown binary op: (node|list) (>>|>|\|) (node|list)`, ``, `write edge(a, b)`},
	{`unknown binary op: condition|unknown unary op: ~ ?condition`, ``, `write all_of(a, b), any_of(a, b) or not_(a)`},
	{`unknown binary op: (string \+ node|node \+ string)`, ``, `for what a node wrote, write "%s" % node.out`},
	{`unknown binary op: (string \+ (int|float|bool)|(int|float) \+ string)`, ``, `write str(x), or "text %s" % x`},
	{
		`unknown binary op: (list \+ (edge|route|node)|(edge|route|node) \+ list)`,
		``,
		`put it in a list; inner lists are flattened`,
	},
	{`^string [<>]=? (int|float) not implemented`, ``, `to compare the state, write gt(path, value), gte, lt or lte`},
	{`invalid call of non-function`, ``, `a variable may hide the built-in function of this name; rename the variable`},
	{
		`^graph has no \.(add_|set_|compile|invoke|run)`,
		``,
		`a graph is made whole; write graph(name, entry = a, edges = [edge(a, b)])`,
	},
	{
		`^can't assign to \.\w+ field of|^(node|graph) has no \.\w+ field.*assign`,
		``,
		`what a constructor returns is frozen; pass the value as a keyword`,
	},
	{`^string has no \.`, `\.output‸?\.`, `node.output is the text of a path; write node.out.key`},
	{
		`reference (value )?is not iterable|got reference, want iterable`,
		``,
		`go through it with each(id, list, function)`,
	},
	{
		`value of type reference has no len|got reference|reference is not|requires integer: cannot convert reference`,
		``,
		`a reference has no value until the graph runs; format it with %s, or compute in a call node`,
	},
	{`^dict has no \.`, ``, `write value["key"]`},
	{
		`^module has no \.(dumps|loads)|^json module has no \.(dumps|loads)`,
		``,
		`write json.encode(value) or json.decode(text)`,
	},
	{`^list has no \.sort\b`, ``, `write sorted(items)`},
	{
		`string value is not iterable|got string, want iterable`,
		``,
		`write text.split() or text.codepoints(), or put the string in a list`,
	},
	{`^format: `, ``, `format treats every brace as its own, and turns {{path}} into {path}; write "text %s" % value`},
	{
		`unknown conversion %|not enough arguments for format|incomplete format`,
		``,
		`write %% for a percent sign, and %s or %d, with no width, for a value`,
	},
	{`called recursively`, ``, `there is no recursion; write a loop`},
	{
		`frozen`,
		``,
		`the values of a loaded file, and the constants of a call, cannot change; copy with list(x) or dict(x)`,
	},
}

func (h habit) matches(message, line string) bool {
	return regexp.MustCompile(h.message).MatchString(message) && regexp.MustCompile(h.line).MatchString(line)
}

// explain adds what to write instead, if the error comes from a known habit.
func explain(d ir.Diagnostic) ir.Diagnostic {
	const margin = 500
	source := []rune(d.Source)
	at := min(max(d.Column-1, 0), len(source))
	line := string(source[max(at-margin, 0):at]) + "‸" + string(source[at:min(at+margin, len(source))])
	if d.Code == codeSyntax {
		for _, h := range syntaxHabits {
			if h.matches(d.Message, line) {
				d.Message = h.advice
				return d
			}
		}
	}
	if why, ok := strings.CutPrefix(d.Message, "fail: "); ok {
		d.Message = why
		return d
	}
	for _, h := range otherHabits {
		if h.matches(d.Message, line) {
			message, _, _ := strings.Cut(d.Message, " (did you mean")
			d.Message = message + "; " + h.advice
			break
		}
	}
	return d
}
