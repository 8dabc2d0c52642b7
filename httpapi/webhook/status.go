package webhook

import (
	"sync"
	"time"
)

const failuresKept = 20

// Status is how a webhook is faring. It holds no secret and nothing that the target wrote.
type Status struct {
	// Paused says why nothing is being sent, and is empty while the webhook runs.
	Paused    string    `json:"paused,omitempty"`
	Delivered uint64    `json:"delivered"`
	Failed    uint64    `json:"failed"`   // attempts
	Failures  []Failure `json:"failures"` // the latest, newest first
}

// Failure is one attempt that did not end in a 2xx.
type Failure struct {
	At        time.Time `json:"at"`
	WebhookID string    `json:"webhook_id"`
	MessageID string    `json:"message_id,omitempty"`
	Attempt   int       `json:"attempt"`
	Status    int       `json:"status,omitempty"` // 0 if there was no answer
	Error     string    `json:"error"`
}

// history is a Status that several goroutines update.
type history struct {
	mu      sync.Mutex
	current Status
	warned  time.Time
}

func (h *history) status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.current
	s.Failures = append([]Failure{}, s.Failures...)
	return s
}

func (h *history) setPaused(reason string) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed, h.current.Paused = h.current.Paused != reason, reason
	return changed
}

func (h *history) delivered() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.current.Delivered++
}

// failed asks for a warning once a minute at most, as a target that is down fails a whole backlog.
func (h *history) failed(f Failure) (warn bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.current
	s.Failed++
	s.Failures = append([]Failure{f}, s.Failures[:min(len(s.Failures), failuresKept-1)]...)
	if warn = f.At.Sub(h.warned) >= time.Minute; warn {
		h.warned = f.At
	}
	return warn
}
