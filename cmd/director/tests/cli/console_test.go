package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("this test needs chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1400, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(e2e.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	e2e.Check(t, chromedp.Do(ctx)) // the browser lives as long as the context of its first use
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, e2e.Patience)
	defer cancel()
	e2e.Check(b.t, chromedp.Do(ctx, steps...))
}

// awaits waits until an expression's value, as text, holds each of the parts, and returns it.
func (b tab) awaits(expression string, parts ...string) (text string) {
	b.t.Helper()
	e2e.Until(b.t, func() (err error) {
		text, err = chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		for _, part := range parts {
			if err == nil && !strings.Contains(text, part) {
				err = fmt.Errorf("%s lacks %q: %.3000q", expression, part, text)
			}
		}
		return err
	})
	return text
}

func (b tab) shows(selector string, parts ...string) string {
	b.t.Helper()
	return b.awaits(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent).join('|')", selector), parts...)
}

// press gives an element the focus, and then keys.
func (b tab) press(selector, keys string) {
	b.t.Helper()
	b.awaits(fmt.Sprintf("(e => (e?.focus(), e === document.activeElement))(document.querySelector(%q))", selector), "true")
	b.do(chromedp.KeyEvent(keys))
}

func TestTheConsoleInABrowser(t *testing.T) {
	p, d := startWatched(t)
	p.Write("in/1.jsonl", `{"level":"error"}`+"\n"+`{"level":"bad","big":9007199254740993,"tags":[1,2],"text":"`+unruly+`"}`+"\n")
	b := openTab(t)

	b.do(chromedp.Navigate(d.URL()))
	b.press("input[name=token]", "not the token"+kb.Enter)
	b.shows("[role=alert]", "that is not the token")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(strings.TrimSpace(p.Run(0, "console", "--no-open").Stdout)))
	b.shows("#verdict", "Ready")
	lacks(t, b.awaits("location.href"), "ticket")
	b.awaits(`window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach(name => addEventListener(name, e => faults.push(e.message ?? e.reason ?? name)))`)

	// The graph and the charts, by keyboard.
	b.shows(".node", "logs", "all", "errors", "later", "1 queued", "out")
	b.shows(".account", "2records read", "Queued1", "Dead-lettered1", "In flight0")
	b.awaits(`document.querySelectorAll(".edges path").length`, "4")
	b.awaits(`document.querySelector(".plot .line").getAttribute("d")`, "M")
	b.press(`[data-key="input/logs"]`, kb.ArrowRight+kb.ArrowDown+kb.Enter)
	b.shows("aside", "errors", `level == "error"`, "director tap --route errors")
	b.shows(".node.faded", "all", "out")
	b.press("#theme", kb.Enter)
	light := b.awaits("getComputedStyle(document.body).backgroundColor")
	b.press("#theme", kb.Enter)
	b.awaits(fmt.Sprintf("getComputedStyle(document.body).backgroundColor !== %q", light), "true")

	b.do(chromedp.KeyEvent("4"))
	lacks(t, b.shows(".yaml", "name: shape", "******"), "sesame")

	// A dead letter is text, goes to the playground, and is replayed once its cause is mended.
	b.do(chromedp.KeyEvent("2"))
	b.shows(".letters", "cannot take <img src=x id=injected>", `\u202e`, "9007199254740993")
	same(t, b.awaits(`document.getElementById("injected")`), "null")
	b.press("button.try", kb.Enter)
	b.shows(".step", "dropshape, step 1no change", "failshape, step 2failed")
	mended := strings.Replace(watched, `level == "bad"`, `level == "worse"`, 1)
	p.Write("director.yaml", mended)
	p.Run(0, "reload")
	b.press("#run", kb.Enter)
	b.shows(".step ins", `"salt": "******"`, `"seen": true`)
	b.shows(".step", "split in 2")
	b.shows("#result", "out", `"tags": 2`, "9007199254740993")
	lacks(t, p.Read("out.jsonl"), "injected")
	b.do(chromedp.KeyEvent("2"))
	b.press("#replay", kb.Enter)
	b.shows("main", "1 delivered", "No dead letters")
	e2e.Contains(t, p.Read("out.jsonl"), "injected")

	for i := range 198 {
		mended += fmt.Sprintf("  - {name: tenant-%d, inputs: logs, if: tenant == %d, targets: out}\n", i, i)
	}
	p.Write("director.yaml", mended)
	b.do(chromedp.KeyEvent("1" + kb.Escape))
	b.shows("#flow", "11 of 200", "Show 189 more")
	b.do(chromedp.KeyEvent("/"))
	b.awaits("document.activeElement.type", "search")
	b.do(chromedp.KeyEvent(kb.Backspace + "tenant-197")) // chromedp types a key even if the page has taken it
	b.shows(".columns", "1 of 200", "tenant-197")

	p.Write("director.yaml", strings.Replace(watched, "{name: logs,", "{name: logs, status: false,", 1))
	b.do(chromedp.KeyEvent(kb.Escape))
	b.shows("#flow", "Nothing flows")
	d.Stop()
	b.shows("#verdict", "Unreachable")
	same(t, b.awaits("faults"), "")
}
