package front

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
)

// ReadBody reads into the room that data has, and takes more memory as the bytes
// arrive, whatever length was announced. admit is asked about the announced size,
// and then about the size so far with each fresh piece.
func (r *Request) ReadBody(data []byte, admit func(size int64, fresh int) error) ([]byte, error) {
	announced := r.R.ContentLength
	err := admit(max(announced, 0), 0)
	for err == nil {
		if len(data) == cap(data) {
			more := int64(max(len(data), 4<<10))
			if announced > 0 {
				more = min(more, announced-int64(len(data))+1)
			}
			data = slices.Grow(data, int(more))
		}
		data, err = r.readPiece(data, admit)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data, err
}

func (r *Request) readPiece(data []byte, admit func(size int64, fresh int) error) ([]byte, error) {
	if err := r.allowStall(r.control.SetReadDeadline); err != nil {
		return data, err
	}
	n, readErr := r.R.Body.Read(data[len(data):cap(data)])
	data = data[:len(data)+n]
	switch err := admit(int64(len(data)), n); {
	case err != nil:
		return data, err
	case readErr == nil || errors.Is(readErr, io.EOF):
		return data, readErr
	case errors.Is(readErr, os.ErrDeadlineExceeded):
		return data, Problem(http.StatusRequestTimeout, "the body stopped arriving: send the request again")
	}
	return data, Problem(http.StatusBadRequest, "the body was cut short (%v): send the request again", readErr)
}

// GiveUpBody comes before a refusal: net/http reads what is left of the body before it answers.
func (r *Request) GiveUpBody() {
	if r.R.ContentLength != 0 {
		_ = r.allowStall(r.control.SetReadDeadline)
	}
}
