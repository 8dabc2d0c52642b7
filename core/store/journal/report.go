package journal

import (
	"fmt"
	"strings"
)

// Report is what Repair found and did. File names are within the data directory.
type Report struct {
	Damage      []Damage // empty if nothing was changed
	LostBatches []Gap    // batches whose records could not be applied
	LostBodies  []BodyID // bodies that are still wanted but cannot be read
	SetAside    []string // the copies kept of damaged files
}

// Damage is one thing wrong with one file.
type Damage struct {
	File    string // a pattern if the file is missing
	Offset  int64
	Problem string
}

// Gap is the batches from First to Last.
type Gap struct{ First, Last Mark }

func (r Report) healthy() bool { return len(r.Damage) == 0 && len(r.LostBodies) == 0 }

// String says it all for people, a line for each thing.
func (r Report) String() string {
	if r.healthy() {
		return "The data directory is healthy. Nothing was changed."
	}
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, d := range r.Damage {
		say("Damaged: %s at offset %d: %s.", d.File, d.Offset, d.Problem)
	}
	for _, g := range r.LostBatches {
		say("Lost: batches %d to %d. What they published or declared is gone, and what they acknowledged or deleted may be back.", g.First, g.Last)
	}
	if n := len(r.LostBodies); n > 0 {
		say("Lost: the bodies of %d queued messages. They will be skipped, never delivered.", n)
	}
	for _, name := range r.SetAside {
		say("Set aside: %s.", name)
	}
	if len(r.Damage) == 0 {
		say("Nothing was changed: the broker starts as it is.")
	} else {
		say("All that was intact is kept, and the broker can start.")
	}
	return strings.Join(lines, "\n")
}
