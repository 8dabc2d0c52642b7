package migrate

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/internal/client"
)

// Report is what a migration did, or in a dry run would do.
type Report struct {
	DryRun      bool
	Definitions string // a summary, once they are imported
	Unasked     int    // messages that stay because moving them was not asked for

	Moved, Queues   int
	Copied, Streams int
	Expiring        int // of Moved
	Transient       int // of Moved
	Doubtful        int // may be in warren twice, now or after the next run
	Took            time.Duration

	Uncarried []client.Skipped // that warren has no place for
	Left      []client.Skipped // that another run could move
	Raised    []client.Skipped // this command's policies that are still at the source
}

func (r *Report) uncarried(what, why string) {
	r.Uncarried = append(r.Uncarried, client.Skipped{Entry: what, Reason: why})
}

func (r *Report) left(what, why string) {
	r.Left = append(r.Left, client.Skipped{Entry: what, Reason: why})
}

func (r *Report) add(q *queue, messages int) {
	r.Expiring, r.Transient, r.Doubtful = r.Expiring+q.expiring, r.Transient+q.transient, r.Doubtful+q.doubtful
	switch {
	case messages == 0:
	case q.isStream():
		r.Copied, r.Streams = r.Copied+messages, r.Streams+1
	default:
		r.Moved, r.Queues = r.Moved+messages, r.Queues+1
	}
}

// String is safe on a terminal.
func (r Report) String() string {
	if r.Definitions == "" {
		return ""
	}
	var b strings.Builder
	fmt.Fprintln(&b, r.Definitions)
	moved, copied, left := "moved", "copied", "Left at the source"
	if r.DryRun {
		moved, copied, left = "would move", "would copy up to", "Would be left at the source"
	}
	if r.Unasked > 0 {
		fmt.Fprintf(&b, "the source holds about %s, which --messages moves\n", plural(r.Unasked, "message"))
	}
	if r.Took > 0 || r.Moved > 0 {
		fmt.Fprintf(&b, "%s %s from %s\n", moved, plural(r.Moved, "message"), plural(r.Queues, "queue"))
	}
	if r.Copied > 0 {
		fmt.Fprintf(&b, "%s %s from %s\n", copied, plural(r.Copied, "message"), plural(r.Streams, "stream"))
	}
	if all := r.Moved + r.Copied; all > 0 && r.Took > 0 {
		fmt.Fprintf(&b, "that took %.1f s, at %s a second\n", r.Took.Seconds(), humanize.Comma(int64(float64(all)/r.Took.Seconds())))
	}
	if r.Doubtful > 0 {
		fmt.Fprintf(&b, "up to %s may end up in warren twice, as a connection failed before their move was confirmed\n", plural(r.Doubtful, "message"))
	}
	if r.Transient > 0 {
		fmt.Fprintf(&b, "a restart of warren drops %s, being transient or in transient queues: consume those first\n", plural(r.Transient, "message"))
	}
	uncarried := r.Uncarried
	if r.Expiring > 0 {
		uncarried = append(uncarried, client.Skipped{Entry: "the age of " + plural(r.Expiring, "message") + " with a TTL",
			Reason: "the source does not tell it, so the TTL starts anew in warren"})
	}
	section := func(heading string, entries []client.Skipped) {
		if len(entries) > 0 {
			fmt.Fprintf(&b, "\n%s:\n", heading)
		}
		for _, e := range entries {
			fmt.Fprintf(&b, "  - %s\n", e)
		}
	}
	section("Not carried over", uncarried)
	section(left, r.Left)
	section("Policies that this command has added at the source", r.Raised)
	return b.String()
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}
