package pi

// This file turns the images of a request into what Pi takes.

import (
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

// An image is Pi's ImageContent.
type image struct {
	Type     string `json:"type"`
	MimeType string `json:"mimeType"`
	Data     string `json:"data"` // in base64
}

func parseImages(urls []string) (images []image, err error) {
	for i, url := range urls {
		head, data, found := strings.Cut(url, ";base64,")
		if !found || !strings.HasPrefix(head, "data:image/") {
			return nil, engine.Failf(engine.CodeRequestRefused,
				"image %d is %.40q; want a data URL, such as data:image/png;base64,iVBOR…", i+1, url)
		}
		images = append(images, image{"image", strings.TrimPrefix(head, "data:"), data})
	}
	return images, nil
}
