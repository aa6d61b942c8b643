package viewer_test

// This file drives Chromium. With -shots FOLDER the tests save what they see;
// live.png is the picture in the docs.

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/pi-graph/pigraph/engine/state"
)

var shots = flag.String("shots", "", "save screenshots in this `folder`")

// A tab fails its test if the page throws or breaks its content security policy.
type tab struct {
	*site
	ctx context.Context
}

// closeChromium ends the browser that the tests share, if one has started it.
var closeChromium = func() {}

var chromium = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.StartTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, name := range []string{
		"quic", "background-networking", "component-update", "sync", "extensions", "dev-shm-usage", "lcd-text",
	} {
		options = append(options, chromedp.Flag("disable-"+name, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(ctx)
	closeChromium = func() {
		cancel()
		stop()
	}
	return ctx, chromedp.Do(ctx, chromedp.Navigate("about:blank"))
})

func (s *site) browser() *tab {
	ctx, err := chromium()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") != "true" {
		s.t.Skip("this test needs chromium on PATH: apt-get install chromium")
	}
	s.check(err)
	ctx, cancel := chromedp.NewContext(ctx)
	b := &tab{s, ctx}
	messages := chromedp.Console(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Type == "error" && m.Source != "network") {
				s.t.Errorf("the page says: %v", m)
			}
		}
	}()
	s.t.Cleanup(func() {
		cancel()
		<-done
	})
	scale := 1.0
	if *shots != "" {
		scale = 1.5
	}
	b.do(chromedp.EmulateViewport(1440, 900, chromedp.EmulateScale(scale)))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

// open loads the page, perhaps with a fragment such as "#run=a".
func (b *tab) open(fragment string) *tab {
	b.do(chromedp.Navigate(b.url + fragment))
	return b
}

// eval returns the value of an expression, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return text
}

func (b *tab) until(condition string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for b.eval("Boolean("+condition+")") != "true" {
		time.Sleep(15 * time.Millisecond)
		if time.Now().After(deadline) {
			b.shot("timeout")
			b.t.Fatalf("never came to hold: %s\nThe page reads:\n%.3000s", condition, b.eval("document.body.innerText"))
		}
	}
}

func finding(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((e) => e.textContent.includes(%s))",
		state.String(selector), state.String(text))
}

// sees waits for an element that holds each text.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	b.until(finding(selector, ""))
	for _, text := range texts {
		b.until(finding(selector, text))
	}
}

// click clicks with the mouse, once the element is there, is no longer dimmed, and nothing covers it.
// If the page moves the element just then, the press misses or is ignored, and like a person it tries again.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	const tries = 5
	for range tries {
		b.undimmed(selector, text)
		x, y := b.spot(selector, text)
		b.eval(fmt.Sprintf(`((aim) => {
			window.missed = true;
			const note = ({target}) => (window.missed = !aim?.contains(target) && !target.closest(%s));
			document.addEventListener("click", note, {capture: true, once: true});
		})(%s)`, state.String(selector), finding(selector, text)))
		b.do(chromedp.MouseClickXY(x, y))
		if b.eval("window.missed") != "true" {
			return
		}
	}
	b.t.Fatalf("no press reached %s %q", selector, text)
}

// undimmed waits for an element that is enabled, and does not ignore presses for having just appeared.
func (b *tab) undimmed(selector, text string) {
	b.t.Helper()
	const ready = `(e) => e && !e.matches(":disabled") && !e.getAnimations().some((a) => a.id === "guard")`
	b.until("(" + ready + ")(" + finding(selector, text) + ")")
}

// spot returns the middle of an element, once it is there and nothing covers it.
func (b *tab) spot(selector, text string) (x, y float64) {
	b.t.Helper()
	b.until(`((e) => {
		if (!e || e.matches(":disabled")) return false;
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		window.spot = [r.x + r.width / 2, r.y + r.height / 2];
		return e.contains(document.elementFromPoint(...spot));
	})(` + finding(selector, text) + ")")
	_, err := fmt.Sscan(strings.ReplaceAll(b.eval("spot"), ",", " "), &x, &y)
	b.check(err)
	return x, y
}

func (b *tab) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

// fill replaces the text in a field of the open dialog.
func (b *tab) fill(name, text string) {
	b.t.Helper()
	selector := "dialog[open] [name=" + name + "]"
	b.click(selector, "")
	b.eval(finding(selector, "") + ".select()")
	b.press(text)
}

func card(instance, status string) string {
	return fmt.Sprintf(`.card[data-key=%q][data-status=%q] .face`, instance, status)
}

func (b *tab) shot(name string) {
	if *shots != "" {
		time.Sleep(400 * time.Millisecond) // for transitions
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(err)
		b.check(os.WriteFile(filepath.Join(*shots, name+".png"), png, 0o600))
	}
}
