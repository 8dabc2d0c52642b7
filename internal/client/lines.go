package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

const maxBatchBytes = 256 << 10

var errTooLong = errors.New("it is over 1 GiB, the most that any broker takes")

// ReadBody reads a whole input as one message.
func ReadBody(in io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(in, core.MaxMessageBytesCeiling+1))
	if len(body) > core.MaxMessageBytesCeiling {
		return nil, errTooLong
	}
	return body, err
}

// line is a line of input without its ending.
type line struct {
	number int
	text   []byte
}

// readLines passes on the lines that are not empty. A batch ends where the next
// line has not arrived in full, so none waits for input that may never come.
func readLines(in io.Reader, emit func([]line) error) error {
	r := bufio.NewReaderSize(in, maxBatchBytes)
	// The decoder waits for three bytes, so it gets only what may have a byte order mark.
	if first, err := r.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	} else if first[0] >= 0xef {
		r = bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBatchBytes)
	}
	var batch []line
	for number, last := 1, false; !last; number++ {
		text, err := readLine(r)
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if len(text) > 0 {
			batch = append(batch, line{number, text})
		}
		ahead, _ := r.Peek(r.Buffered())
		if len(batch) == api.MaxBatch || len(text) > maxBatchBytes || len(batch) > 0 && bytes.IndexByte(ahead, '\n') < 0 {
			if err := emit(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return nil
}

func readLine(r *bufio.Reader) (text []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = r.ReadSlice('\n')
		if text = append(text, piece...); len(text) > core.MaxMessageBytesCeiling {
			return nil, errTooLong
		}
	}
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r")), err
}

// SendLines publishes each line of in as item describes, and writes the ids of
// those that are safe to out. A line's idempotency key is item's and its number.
func (c *Client) SendLines(ctx context.Context, item api.PublishItem, in io.Reader, out io.Writer) error {
	prefix, sent := cmp.Or(item.IdempotencyKey, rand.Text())+":", 0
	return readLines(in, func(lines []line) (err error) {
		items := make([]api.PublishItem, len(lines))
		for i, l := range lines {
			items[i] = item
			items[i].BodyBase64, items[i].IdempotencyKey = l.text, prefix+strconv.Itoa(l.number)
		}
		results := make([]api.PublishResult, 1)
		if len(lines[0].text) <= maxBatchBytes {
			results, err = c.sendBatch(ctx, items)
		} else if results[0].ID, err = c.Send(ctx, items[0], lines[0].text); err == nil {
			results[0].Status = http.StatusOK
		}

		var ids []byte
		failed := 0
		for i, result := range results {
			if result.Status/100 == 2 {
				ids = append(append(ids, Visible(result.ID)...), '\n')
				sent++
			} else if failed == 0 {
				failed = lines[i].number
			}
		}
		if err != nil {
			err = fmt.Errorf("line %d: %w; %d sent in all", failed, err, sent)
		}
		_, writeErr := out.Write(ids)
		return errors.Join(err, writeErr)
	})
}
