package bridge

// This file picks what ulw carries of the conversation before it.

import (
	"slices"
	"strings"

	"github.com/pi-graph/pigraph/cmd/internal/report"
	"github.com/pi-graph/pigraph/engine/state"
)

// A said is a message of Pi's. Its content is a text, or a list of parts.
type said struct {
	Role    string      `json:"role"`
	Content state.Value `json:"content"`
}

// The bounds on what is carried, which every agent is sent.
const (
	conversationBytes = 24 << 10
	mostImages        = 4
	imageBytes        = 16 << 20 // together
)

// recent returns the end of a conversation as text, and the newest images of that part as data URLs.
func recent(messages []said) (text string, images []string) {
	room := imageBytes
	for _, m := range slices.Backward(messages) {
		if len(text) >= conversationBytes {
			text = "(Earlier messages are left out.)\n\n" + text
			break
		}
		words := m.Content.Text()
		for i := m.Content.Len() - 1; i >= 0 && m.Content.Kind() == state.ListKind; i-- {
			part := m.Content.Index(i)
			url := "data:" + part.Get("mimeType").Text() + ";base64," + part.Get("data").Text()
			switch kind := part.Get("type").Text(); {
			case kind == "text":
				words = part.Get("text").Text() + "\n" + words
			case kind == "image" && len(images) < mostImages && len(url) <= room:
				images = slices.Insert(images, 0, url)
				room -= len(url)
				words = "(An image, which is attached.)\n" + words
			case kind == "image":
				words = "(An image, which is left out.)\n" + words
			}
		}
		if words != "" {
			words = report.Bound(words, conversationBytes/2, "the message is cut here")
			text = m.Role + ": " + strings.TrimSpace(words) + "\n\n" + text
		}
	}
	return strings.TrimSpace(text), images
}
