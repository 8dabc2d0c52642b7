package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
)

// Command is a shell command that handles one message at a time.
type Command struct {
	// Line goes to the shell as it is. The message comes by standard input and variables.
	Line           string
	Stdout, Stderr io.Writer
	RetryDelay     *api.Duration // nil for the queue's settings, or else a backoff
}

// Exec runs a command for each message, acks it if that succeeds and has it
// retried if not. It fails if it ends by itself after any run has failed.
func (c *Client) Exec(ctx context.Context, r Receiver, command Command) error {
	runs, failures := 0, 0
	err := c.receive(ctx, r, 1, func(batch []api.Message) (api.SettleRequest, error) {
		m, lease := batch[0], []string{batch[0].Lease}
		cmd := shell(command.Line)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(m.Bytes()), command.Stdout, command.Stderr
		cmd.Env = append(os.Environ(), variables(m)...)
		cmd.WaitDelay = time.Second // for a process that it leaves behind with the input unread
		err := cmd.Run()
		runs++
		switch exit, ran := errors.AsType[*exec.ExitError](err); {
		case err == nil || errors.Is(err, exec.ErrWaitDelay):
			return api.SettleRequest{Ack: lease}, nil
		case ctx.Err() != nil: // the interrupt reached the command too
			return api.SettleRequest{Release: lease}, nil
		case !ran || couldNotRun(exit.ExitCode()):
			// Going on would use up the attempts of every message in the queue.
			return api.SettleRequest{Release: lease}, fmt.Errorf("--exec: the command could not be run: %w", err)
		}
		failures++
		c.note(fmt.Sprintf("attempt %d at message %q failed: %v", m.Attempt, m.ID, err))
		delay := command.RetryDelay
		if delay == nil && !c.hasRetrySettings(ctx, r.Queue) {
			delay = new(api.Duration(min(time.Second<<min(max(m.Attempt-1, 0), 6), time.Minute)))
		}
		return api.SettleRequest{Retry: []api.Retry{{Lease: m.Lease, Delay: delay}}}, nil
	})
	if err == nil && failures > 0 && ctx.Err() == nil {
		return fmt.Errorf("the command failed in %d of %d runs", failures, runs)
	}
	return err
}

func (c *Client) hasRetrySettings(ctx context.Context, queue string) bool {
	q, _ := callOnce[api.Queue](ctx, c, request{method: http.MethodGet, path: route("queues", queue, "")}) // if in doubt, back off
	_, exponential := message.Table(q.Arguments).Get("x-retry-delay")
	linear, set := message.Table(q.Arguments).Get("x-delayed-retry-type")
	return exponential || set && linear.String() != "disabled"
}

// maxVariableBytes is well below what any system refuses, which would stop the queue at that message.
const maxVariableBytes = 16 << 10

// variables are all set, even if empty, so that none is inherited from an outer command.
func variables(m api.Message) (list []string) {
	headers, _ := json.Marshal(m.Headers) // a table always can be
	for name, value := range map[string]string{
		"ID": m.ID, "ATTEMPT": strconv.Itoa(m.Attempt), "EXCHANGE": m.Exchange, "KEY": m.Key, "CONTENT_TYPE": m.ContentType,
		"REPLY_TO": m.ReplyTo, "CORRELATION_ID": m.CorrelationID, "TYPE": m.Type, "HEADERS": string(headers),
	} {
		if len(value) > maxVariableBytes || strings.Contains(value, "\x00") {
			value = ""
		}
		list = append(list, "WARREN_MESSAGE_"+name+"="+value)
	}
	return list
}
