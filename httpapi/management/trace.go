package management

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

const (
	// A trace sends at most traceBurst events in each traceStep. The core drops the rest.
	traceStep  = 100 * time.Millisecond
	traceBurst = 20
	// After this many steps the stream gets a blank line, and the login is checked again.
	traceCheckSteps   = 50
	tracePayloadBytes = 1 << 10
)

type traceForm struct {
	At    string `json:"at"`
	Event string `json:"event"`
	messageForm
	Queues     []string `json:"queues"`
	User       string   `json:"user"`
	Connection string   `json:"connection"`
	Missed     uint64   `json:"missed"`
}

func showEvent(e *core.TraceEvent, missed uint64) *traceForm {
	form := &traceForm{
		e.At.UTC().Format(time.RFC3339Nano), "publish", showMessage(e.Message, e.Redelivered, tracePayloadBytes, true),
		rabbitjson.NotNil(e.Queues), e.User, e.Connection, missed,
	}
	if form.Bytes = e.BodyBytes; e.Deliver {
		form.Event = "deliver"
	}
	return form
}

func (c *call) traceFilter() func(*core.TraceEvent) bool {
	exchange, queue, key := c.query.Get("exchange"), c.query.Get("queue"), c.query.Get("key")
	anyExchange := exchange == ""
	if exchange == "amq.default" {
		exchange = ""
	}
	return func(e *core.TraceEvent) bool {
		return (anyExchange || string(e.Message.Exchange()) == exchange) &&
			(queue == "" || slices.Contains(e.Queues, queue)) &&
			(key == "" || strings.Contains(string(e.Message.Key()), key))
	}
}

func trace(c *call) error {
	watcher, err := c.broker.Watch(c.vhost, c.traceFilter())
	if err != nil {
		return gone(err)
	}
	defer watcher.Close()
	c.W.Header().Set("X-Accel-Buffering", "no") // or nginx holds lines back
	c.begin(http.StatusOK, "application/x-ndjson")
	ticker := time.NewTicker(traceStep)
	defer ticker.Stop()
	var data []byte
	for step, open := 0, c.R.Method != http.MethodHead; open; step++ {
		if data, open = appendEvents(data[:0], watcher); step%traceCheckSteps == 0 {
			if data = append(data, '\n'); c.login() != nil || c.authorise() != nil {
				break
			}
		}
		if len(data) > 0 && c.Send(data) != nil {
			break
		}
		if _, err := c.Wait(ticker.C, nil, nil); err != nil {
			break
		}
	}
	return nil
}

// appendEvents adds a burst of those that are waiting, and reports whether there can be more.
func appendEvents(data []byte, watcher *core.Watcher) ([]byte, bool) {
	for range traceBurst {
		select {
		case e, open := <-watcher.Events:
			if !open {
				return data, false
			}
			data = append(appendJSON(data, showEvent(&e, watcher.Missed())), '\n')
		default:
			return data, true
		}
	}
	return data, true
}
