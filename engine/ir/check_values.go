package ir

// This file warns about values and paths that cannot do what they were meant to.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/engine/state"
)

// whyImpossible returns a message if no value of the given forms can pass a comparison, and else "".
// One with constants alone is a switch that the author sets, and no mistake.
func whyImpossible(c *state.Condition, forms []state.Value) string {
	kind := c.Value.Kind()
	if kind != state.StringKind && kind != state.NumberKind && kind != state.BoolKind ||
		!slices.Contains([]string{"eq", "ne", "gt", "gte", "lt", "lte"}, c.Op) ||
		!slices.ContainsFunc(forms, func(form state.Value) bool { return !form.Get("const").Exists() }) {
		return ""
	}
	exact := c.Op == "eq" || c.Op == "ne"
	var holds, spellings []string
	for _, form := range alternatives(forms) {
		values := form.Get("enum")
		types := form.Get("type").Texts()
		if constant := form.Get("const"); constant.Exists() {
			values = state.List(constant)
		}
		if values.Exists() {
			types = nil
		} else if types == nil {
			return ""
		}
		for _, v := range values.Items() {
			if state.Equal(v, c.Value) || !exact && v.Kind() == kind {
				return ""
			}
			holds = append(holds, describe(v))
			spellings = append(spellings, v.Text())
		}
		for _, name := range types {
			if name == "integer" {
				name = "number"
			}
			if hasType(c.Value, name) {
				return ""
			}
			holds = append(holds, cmp.Or(typePhrases[name], name))
		}
	}
	slices.Sort(holds)
	holds = slices.Compact(holds)
	if len(holds) > 8 {
		holds = append(holds[:8], "another listed value")
	}
	hint := ""
	if meant := Nearest(c.Value.Text(), spellings); meant != "" {
		hint = didYouMean(meant)
	} else if kind != state.StringKind && slices.Equal(holds, []string{typePhrases["string"]}) {
		hint = "; text is never converted, so ask for JSON"
	}
	return fmt.Sprintf("%s is always %t: the path holds %s%s", c, c.Op == "ne", strings.Join(holds, " or "), hint)
}

// alternatives returns forms that between them allow all that the given ones do.
func alternatives(forms []state.Value) (all []state.Value) {
	for _, form := range forms {
		branches := branchesOf(form)
		switch {
		case form.Get("$ref").Exists(): // older drafts ignore what stands beside it
			all = append(all, state.Value{})
		case branches != nil && present(form, "type", "enum", "const") == 0:
			all = append(all, alternatives(branches)...)
		default:
			all = append(all, form)
		}
	}
	return all
}

// checkConstant warns about a placeholder in a value, which is not a template.
func (f *flow) checkConstant(v state.Value, r read) {
	t, _ := state.ParseTemplate(v.Text()) // a bad one has nothing to insert
	for _, r.path = range t.Paths {
		if f.resolve(r).written && f.budget > 0 {
			f.warnf("TEMPLATE_IN_VALUE", r.at,
				"{{%s}} stays as it is in a value; write a template, which in Starlark is render", r.path)
			return
		}
	}
}

// placeholderIn returns a placeholder in the value of a comparison that the author must
// have expected to be filled, or nil. Others may be meant as they stand, as in a test
// that a draft still includes "{{name}}". The read says when the comparison is made.
func (f *flow) placeholderIn(c *state.Condition, r read) state.Path {
	if c.Op == "exists" || c.Op == "truthy" {
		return nil
	}
	searches := c.Op == "includes" || c.Op == "matches"
	orders := !searches && c.Op != "eq" && c.Op != "ne"
	for _, text := range textsIn(c.Value) {
		t, _ := state.ParseTemplate(text) // a bad one has nothing to insert
		for _, r.path = range t.Paths {
			if orders || !searches && t.Sole() != nil || r.path[0] == "input" || f.resolve(r).written && f.budget > 0 {
				return r.path
			}
		}
	}
	return nil
}

// textsIn returns the strings in v, at any depth.
func textsIn(v state.Value) (texts []string) {
	v.MapText(func(text string) string {
		texts = append(texts, text)
		return text
	})
	return texts
}

// pathSyntaxAdvice says how to write a path that borrows the syntax of another
// language, or returns "" for an ordinary one.
func pathSyntaxAdvice(p state.Path) string {
	text := p.String()
	switch {
	case strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}"):
		return "only a template has braces around a path; write " + quote(strings.Trim(text, "{} "))
	case strings.Contains(text, "|"), strings.HasSuffix(text, "()"):
		return "a path has no filters or calls; compute the value in a call node"
	case strings.Contains(text, "[") && strings.Contains(text, "]"):
		return "a path has no brackets; write " +
			quote(strings.NewReplacer("[", ".", "]", "", `"`, "", "'", "").Replace(text))
	}
	return ""
}

// constraining are the keywords by which a JSON Schema can refuse a value.
const constraining = `$dynamicRef $ref additionalItems additionalProperties allOf anyOf const contains
	dependencies dependentRequired dependentSchemas enum exclusiveMaximum exclusiveMinimum format if items
	maxItems maxLength maxProperties maximum minItems minLength minProperties minimum multipleOf not oneOf
	pattern patternProperties prefixItems properties propertyNames required type
	unevaluatedItems unevaluatedProperties uniqueItems`

// checkSchemaConstrains warns about a list of fields that is given as a schema.
func (c *checker) checkSchemaConstrains(s *Schema, at place) {
	if s == nil {
		return
	}
	fields := slices.DeleteFunc(s.Doc.Keys(), func(key string) bool {
		return strings.HasPrefix(key, "$") || key == "title" || key == "description"
	})
	if len(fields) > 0 && present(s.Doc, strings.Fields(constraining)...) == 0 {
		c.warnf("SCHEMA_ALLOWS_ANYTHING", at,
			`the schema checks nothing; for a field, write {"type": "object", "properties": {%s: {"type": …}}, `+
				`"required": [%[1]s]}`,
			quote(fields[0]))
	}
}
