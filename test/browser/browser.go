// Package browser uses a page in Chromium as a person would: by what it says, and
// by keyboard.
package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drover-fleet/drover/test/rig"
)

// networkChanged is how Chromium ends its queued requests, even to loopback, when an
// interface comes or goes. Other tests' containers make that happen all the time.
const networkChanged = "ERR_NETWORK_CHANGED"

// A Page is the one tab of a browser.
type Page struct {
	t   testing.TB
	ctx context.Context
	// dropped is set when the browser gives up a request because the network changed.
	dropped *atomic.Bool
}

// Open starts a browser that can reach only this machine, or skips the test. An
// uncaught exception or a breach of the page's security policy fails the test.
func Open(t testing.TB) Page {
	t.Helper()
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Need(t, "chromium")), chromedp.StartTimeout(rig.Patience), chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	p := Page{t, ctx, new(atomic.Bool)}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the page says: %s", m)
			}
			if m.Source == "network" {
				t.Logf("%s: %s", m.URL, m.Text)
			}
			if strings.Contains(m.Text, networkChanged) {
				p.dropped.Store(true)
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")) // The browser may be what failed.
			t.Logf("the page shows:\n%.6000s", text)
		}
		closeTab()
		closeBrowser()
		watcher.Wait()
	})
	return p
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p Page, format string, args ...any) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, rig.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	rig.Check(p.t, err)
	return value
}

func (p Page) do(actions ...chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(p.ctx, rig.Patience)
	defer cancel()
	return chromedp.Do(ctx, actions...)
}

// Load loads a page afresh, and waits until its scripts have drawn its main element.
func (p Page) Load(url string) {
	p.t.Helper()
	p.dropped.Store(true)
	rig.Await(p.t, "the page to load", func() bool {
		if p.dropped.Swap(false) {
			err := p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
			if err != nil && strings.Contains(err.Error(), networkChanged) {
				p.dropped.Store(true)
				return false
			}
			rig.Check(p.t, err)
		}
		return p.Text("main") != ""
	})
}

// Go changes the address's fragment.
func (p Page) Go(fragment string) {
	p.t.Helper()
	Eval[string](p, "location.hash = %q", fragment)
}

// Text returns what the elements of a selector show, with all spaces made single.
func (p Page) Text(selector string) string {
	p.t.Helper()
	text := Eval[string](p, "[...document.querySelectorAll(%q)].map(e => e.innerText).join(' ')", selector)
	return strings.Join(strings.Fields(text), " ")
}

// Await waits until the elements of a selector show all the parts.
func (p Page) Await(selector string, parts ...string) {
	p.t.Helper()
	rig.Await(p.t, fmt.Sprintf("%s to show %q", selector, parts), func() bool {
		text := p.Text(selector)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// Type presses keys.
func (p Page) Type(keys string) {
	p.t.Helper()
	rig.Check(p.t, p.do(chromedp.KeyEvent(keys)))
}

// Focused returns the text of the element that has the focus.
func (p Page) Focused() string {
	p.t.Helper()
	return Eval[string](p, "document.activeElement.textContent")
}

// TabTo presses Tab until the focus is on a link or button with this text.
func (p Page) TabTo(text string) {
	p.t.Helper()
	rig.Await(p.t, fmt.Sprintf("Tab to reach %q", text), func() bool {
		if p.Focused() != text {
			p.Type(kb.Tab)
		}
		return p.Focused() == text
	})
}

// Press tabs to a link or button, and presses Enter.
func (p Page) Press(text string) {
	p.t.Helper()
	p.TabTo(text)
	p.Type(kb.Enter)
}
