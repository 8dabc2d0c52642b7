//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	memoryLimit = 256 << 20
	// patience bounds every wait. It only turns a hang into a failure.
	patience = 2 * time.Minute
)

// await asks until there is no error, and gives up with the last one.
func await(ctx context.Context, every time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil || time.Now().After(deadline) || !pause(ctx, every) {
			return err
		}
	}
}

// pause reports false if ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// buildInto builds the command, unless -binary names one.
func buildInto(dir string) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(dir, "warren")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", *binary, "github.com/warrenmq/warren/cmd/warren")
	if said, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build warren: %w\n%s", err, said)
	}
	return nil
}

// broker is one run of `warren serve`, on ports of its own choice.
type broker struct {
	cmd     *exec.Cmd
	dir     string
	started time.Time
	ended   chan struct{}
	addrs   map[string]string // by protocol
	pin     string

	mu     sync.Mutex
	output bytes.Buffer
}

var greetingLine = regexp.MustCompile(`(?m)^  (\w+) +\w+://(?:.*@)?([\d.:]+)`)

// startBroker returns once the broker is ready. With descriptors, it may open only that many files.
func startBroker(dir string, descriptors int, flags ...string) (*broker, error) {
	args := append([]string{
		*binary, "serve", "--data-dir", dir, "--amqp", "0", "--stomp", "0", "--http", "0", "--quic", "0",
		"--min-free-disk", "0", "--memory-limit", fmt.Sprint(memoryLimit),
	}, flags...)
	if descriptors > 0 {
		args = append([]string{"/bin/sh", "-c", `ulimit -n "$0" && exec "$@"`, fmt.Sprint(descriptors)}, args...)
	}
	b := &broker{cmd: exec.Command(args[0], args[1:]...), dir: dir, started: time.Now(), ended: make(chan struct{}), addrs: map[string]string{}}
	b.cmd.Env, b.cmd.Stdout, b.cmd.Stderr = []string{"TZ=UTC"}, b, b
	b.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := b.cmd.Start(); err != nil {
		return nil, err
	}
	alive, died := context.WithCancel(context.Background())
	go func() {
		_ = b.cmd.Wait() // the state says it all
		died()
		close(b.ended)
	}()
	if err := await(alive, 10*time.Millisecond, b.readGreeting); err != nil {
		_ = b.end(syscall.SIGKILL) // it may have ended already
		return nil, err
	}
	return b, nil
}

func (b *broker) readGreeting() error {
	said := b.said()
	if !strings.Contains(said, "\n  data ") {
		return fmt.Errorf("the broker is not ready:\n%s", said)
	}
	for _, match := range greetingLine.FindAllStringSubmatch(said, -1) {
		b.addrs[match[1]] = match[2]
	}
	pin, err := exec.Command(*binary, "pin", "--data-dir", b.dir).Output()
	b.pin = strings.TrimSpace(string(pin))
	return err
}

func (b *broker) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.Write(text)
}

func (b *broker) said() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.output.String()
}

func (b *broker) lastWords() string {
	said := b.said()
	if crash := regexp.MustCompile(`(?m)^(panic|fatal error): `).FindStringIndex(said); crash != nil {
		return said[crash[0]:min(len(said), crash[0]+6000)]
	}
	return said[max(0, len(said)-3000):]
}

// end signals a broker that must still be running, and checks how it ends and what it has logged.
func (b *broker) end(signal syscall.Signal) error {
	if err := b.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("the broker had ended by itself: %w", err)
	}
	select {
	case <-b.ended:
	case <-time.After(patience):
		_ = b.cmd.Process.Kill() // the hang is the error to tell
		return fmt.Errorf("the broker did not end on being %v", signal)
	}
	if state := b.cmd.ProcessState; signal == syscall.SIGTERM && !state.Success() {
		return fmt.Errorf("after SIGTERM the broker ended with %v", state)
	}
	if line := regexp.MustCompile(`.*level=ERROR.*`).FindString(b.said()); line != "" {
		return fmt.Errorf("the broker logged an error: %s", line)
	}
	return nil
}
