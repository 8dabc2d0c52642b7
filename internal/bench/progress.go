package bench

import (
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows a bar on a terminal, and a line for each step elsewhere.
type progress struct {
	out         io.Writer
	bar         *progressbar.ProgressBar
	label       string
	done, steps int
}

func newProgress(out io.Writer, steps int) *progress {
	p := &progress{out: out, steps: steps}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.bar = progressbar.NewOptions(max(steps, 1), progressbar.OptionSetWriter(f), progressbar.OptionSetWidth(15),
			progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())
	}
	return p
}

func (p *progress) start(label string) {
	p.label = label
	if p.bar != nil {
		p.bar.Describe(label)
	}
}

func (p *progress) update(messages int64) {
	if p.bar != nil {
		p.bar.Describe(fmt.Sprintf("%s: %s msg", p.label, comma(int(messages))))
	}
}

func (p *progress) finish(res result) {
	p.done++
	switch {
	case p.bar != nil:
		_ = p.bar.Add(1)
	case p.out != nil:
		line := fmt.Sprintf("[%d/%d] %s", p.done, p.steps, p.label)
		if len(res.figures) > 0 {
			line += fmt.Sprintf(": %s %s", number(res.figures[0].value), res.figures[0].Unit)
		}
		_, _ = fmt.Fprintln(p.out, line)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
