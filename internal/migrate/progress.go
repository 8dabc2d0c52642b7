package migrate

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/warrenmq/warren/internal/client"
)

const lineEvery = time.Second

// progress shows a bar on a terminal, and a line now and then elsewhere.
type progress struct {
	mu          sync.Mutex
	out         io.Writer
	bar         *progressbar.ProgressBar
	done, total int
	shown       time.Time
}

func (p *progress) begin(total int) {
	p.total = total
	if f, ok := p.out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && total > 0 {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(f), progressbar.OptionSetDescription("moving"),
			progressbar.OptionSetWidth(25), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
}

func (p *progress) add(messages int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += messages
	p.total = max(p.total, p.done) // more can arrive before a queue's turn
	if p.bar != nil {
		_ = p.bar.Set(min(p.done, p.bar.GetMax()))
	} else if time.Since(p.shown) >= lineEvery {
		p.shown = time.Now()
		fmt.Fprintf(p.out, "%s of %s\n", humanize.Comma(int64(p.done)), plural(p.total, "message"))
	}
}

func (p *progress) note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(p.out, client.Visible(text))
}

func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
