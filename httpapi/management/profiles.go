package management

import (
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	runtimetrace "runtime/trace"
	"time"

	"github.com/warrenmq/warren/httpapi/internal/front"
)

// The profiles are served without net/http/pprof, whose import would put them on the
// default mux of a program that embeds warren, with no login.

func listProfiles(c *call) error {
	text := []byte("profile?seconds=30\ntrace?seconds=1\n")
	for _, p := range pprof.Profiles() {
		text = fmt.Appendf(text, "%s\n", p.Name())
	}
	c.begin(http.StatusOK, textType)
	return c.Send(text)
}

func getProfile(c *call) error {
	switch c.name("name") {
	case "profile":
		return c.record(30, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return c.record(1, runtimetrace.Start, runtimetrace.Stop)
	}
	profile := pprof.Lookup(c.name("name"))
	debug, err := c.number("debug", 0, 0, 2)
	switch {
	case profile == nil:
		return errNotFound
	case err != nil:
		return err
	case debug > 0:
		c.begin(http.StatusOK, textType)
	default:
		c.begin(http.StatusOK, binaryType)
	}
	return profile.WriteTo(c, debug)
}

const maxRecordingSeconds = 300

func (c *call) record(defaultSeconds int, start func(io.Writer) error, stop func()) error {
	seconds, err := c.number("seconds", defaultSeconds, 1, maxRecordingSeconds)
	if err != nil {
		return err
	}
	c.W.Header().Set("Content-Type", binaryType)
	if err := start(c); err != nil { // it writes from a goroutine of its own, until stop returns
		return front.Problem(http.StatusConflict, "%v", err)
	}
	_, err = c.Wait(time.After(time.Duration(seconds)*time.Second), nil, nil)
	stop()
	return err
}
