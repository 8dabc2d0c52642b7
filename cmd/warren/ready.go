package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/warrenmq/warren"
)

type readyCmd struct {
	File configFile    `name:"config" placeholder:"FILE" help:"The broker's TOML file."`
	Wait time.Duration `env:"-" placeholder:"TIME" help:"Keep asking for this long."`

	Bind  string `default:"127.0.0.1" placeholder:"HOST" help:"As for serve (default ${default})."`
	HTTP  string `name:"http" default:"15672" placeholder:"ADDR" help:"As for serve (default ${default})."`
	HTTPS string `name:"https" default:"15671" placeholder:"ADDR" help:"As for serve; asked if --http is off (default ${default})."`
}

const (
	readyTimeout  = 4 * time.Second // within the image's limit for a health check
	readyInterval = 100 * time.Millisecond
)

func (c *readyCmd) Run() error {
	url, err := c.url()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(c.Wait); ; time.Sleep(readyInterval) {
		if err = askReady(url); err == nil {
			_, err = fmt.Println("ready")
			return err
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// url may name 0.0.0.0 or ::, which Go dials as this machine.
func (c *readyCmd) url() (string, error) {
	scheme, addr := "http", c.HTTP
	if strings.EqualFold(addr, warren.Off) {
		scheme, addr = "https", c.HTTPS
	}
	if strings.EqualFold(addr, warren.Off) {
		return "", errors.New("--http and --https are off, so there is no /readyz to ask")
	}
	addr, err := (&warren.Config{Bind: c.Bind}).Address(addr)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", scheme, err)
	}
	return scheme + "://" + addr + "/readyz", nil
}

func askReady(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// No proxy, and any certificate: it would not name a bind address, and nothing secret is sent.
	direct := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	resp, err := direct.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", url, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %s answers %d %s", url, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
