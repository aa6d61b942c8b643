package viewer

// This file turns Markdown into a tree of elements for the page to build. No HTML is made
// or parsed on the way, so what an author writes as HTML stays text.

import (
	"net/url"
	"strconv"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	extended "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
)

// maxNesting is how deep elements go. What is deeper keeps its text, and loses its markup.
const maxNesting = 40

// An element is one of the page, or with no Tag a text. A Tag may end in a class, as in "td.right".
type element struct {
	Tag      string    `json:"tag,omitzero"`
	Text     string    `json:"text,omitzero"`
	Href     string    `json:"href,omitzero"`
	Start    *int      `json:"start,omitzero"` // of a numbered list
	Children []element `json:"children,omitzero"`
}

// plainTags are the tags of the nodes that need nothing but one.
var plainTags = map[ast.NodeKind]string{
	ast.KindParagraph:          "p",
	ast.KindBlockquote:         "blockquote",
	ast.KindThematicBreak:      "hr",
	ast.KindEmphasis:           "em",
	ast.KindStrong:             "strong",
	extended.KindStrikethrough: "del",
	extended.KindTable:         "table",
	extended.KindTableHeader:   "tr",
	extended.KindTableBody:     "tbody",
	extended.KindTableRow:      "tr",
}

// markdown reads a text as GitHub's Markdown.
func markdown(text string) []element {
	source := []byte(text)
	document := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(source)
	return appendChildren(nil, document, source, 0)
}

func appendChildren(elements []element, parent ast.Node, source []byte, depth int) []element {
	for n := range parent.Children() {
		e := elementOf(n, source)
		if e.Tag == "" || depth == maxNesting {
			elements = appendChildren(appendText(elements, e.Text), n, source, depth)
			continue
		}
		e.Children = appendChildren(nil, n, source, depth+1)
		elements = append(elements, e)
	}
	return elements
}

func appendText(elements []element, text string) []element {
	if text == "" {
		return elements
	}
	return append(elements, element{Text: text})
}

// elementOf returns the element of a node, without its children.
func elementOf(n ast.Node, source []byte) element {
	switch n := n.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() { // a reply may be plain text, whose lines matter
			return element{Text: n.Value.Value(source) + "\n"}
		}
		return element{Text: n.Value.Value(source)}
	case *ast.RawHTML:
		return element{Text: n.Value.Str(source)}
	case *ast.HTMLBlock:
		return element{Tag: "p", Text: n.Value.Str(source)}
	case *ast.CodeSpan:
		return element{Tag: "code", Text: n.Value.Value(source)}
	case *ast.CodeBlock:
		return element{Tag: "pre", Text: n.Value.Str(source)}
	case *ast.Heading:
		return element{Tag: "h" + strconv.Itoa(n.Level)}
	case *ast.List:
		if n.IsOrdered() {
			return element{Tag: "ol", Start: &n.Start}
		}
		return element{Tag: "ul"}
	case *ast.ListItem:
		if status, isTask := extension.TaskStatusOf(n); isTask {
			return element{Tag: "li." + string(status)}
		}
		return element{Tag: "li"}
	case *ast.Link:
		return linkTo(n.Destination.Value(source), "")
	case *ast.AutoLink:
		return linkTo(n.Destination.Value(source), n.Label.Value(source))
	case *ast.Image: // to fetch it would tell its host of the reader, and of whatever is in its address
		return linkTo(n.Destination.Value(source), "[image] ")
	case *extended.TableCell:
		if n.Parent().Kind() == extended.KindTableHeader {
			return element{Tag: "th." + n.Alignment.String()}
		}
		return element{Tag: "td." + n.Alignment.String()}
	}
	return element{Tag: plainTags[n.Kind()]}
}

// linkTo returns a link to the web or to a mailbox. Any other address is only shown, when the pointer is over it.
func linkTo(address, text string) element {
	u, err := url.Parse(address)
	if err == nil && (u.Scheme == "mailto" || u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")) {
		return element{Tag: "a", Href: u.String(), Text: text}
	}
	return element{Tag: "abbr", Href: address, Text: text}
}
