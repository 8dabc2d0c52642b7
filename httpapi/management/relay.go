package management

import (
	"bufio"
	"net/http"
)

// These answers are written by what Options were given, and only relayed here.

func serveMetrics(c *call) error {
	if c.options.Metrics == nil {
		return errNotFound
	}
	out := bufio.NewWriterSize(c, sendBytes) // gzip writes a few hundred bytes at a time, and c sends each write
	c.options.Metrics.ServeHTTP(buffered{c.W, out}, c.R)
	c.answered = true
	return out.Flush()
}

// buffered is a response whose body goes through a buffer.
type buffered struct {
	http.ResponseWriter
	body *bufio.Writer
}

func (r buffered) Write(data []byte) (int, error) { return r.body.Write(data) }

func backup(c *call) error {
	if c.options.Backup == nil {
		return errNotFound
	}
	c.W.Header().Set("Content-Type", binaryType)
	out := bufio.NewWriterSize(c, sendBytes)
	if err := c.options.Backup(out); err != nil {
		if c.answered {
			c.options.Logger.Warn("a backup was broken off", "error", err)
		}
		return err
	}
	return out.Flush()
}
