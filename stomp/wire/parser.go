package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
)

// The kinds of error that Parse returns.
var (
	ErrCommand   = errors.New("unknown command")
	ErrMalformed = errors.New("malformed frame")
	ErrHeadSize  = errors.New("the header block is too large")
	ErrHeaders   = errors.New("too many headers")
)

// Parser reads the frames of one stream. The zero value reads whole frames of
// version 1.0, with no limits.
type Parser struct {
	Version Version
	// MaxHeadBytes bounds a frame up to its body, and MaxHeaders the lines in that.
	MaxHeadBytes, MaxHeaders int
	// PieceBytes, unless 0, is the size past which a body that has not all arrived
	// is returned in pieces.
	PieceBytes int

	frame     Frame
	unescaped []byte

	// What is known of an incomplete frame, so that no byte is searched again.
	searched int // for the end of the head or, once that is found, of the body
	head     int // its size, once known

	inPieces bool
	missing  int // of the body that is in pieces, or -1
}

// Reset forgets an incomplete frame.
func (p *Parser) Reset() { p.searched, p.head, p.inPieces = 0, 0, false }

// Parse reads from the start of buf, which it does not change, and returns how
// many bytes it has used. The next call must start with the rest.
//
// The frame is nil if more bytes are needed; heart-beats may have been used even
// so. Otherwise it is valid until the next call or until buf changes. With an
// error, the frame has the headers that could be read.
func (p *Parser) Parse(buf []byte) (f *Frame, used int, err error) {
	if f, used, err = p.next(buf); f == nil {
		p.release()
	}
	return f, used, err
}

// release keeps a parser that waits from holding on to the buffer of its last frame,
// or to much memory of its own.
func (p *Parser) release() {
	const keptHeaders, keptBytes = 32, 1 << 10
	f := &p.frame
	if cap(f.Headers) > keptHeaders || cap(p.unescaped) > keptBytes {
		f.Headers, p.unescaped = nil, nil
	}
	clear(f.Headers[:cap(f.Headers)])
	f.Body = nil
}

func (p *Parser) next(buf []byte) (f *Frame, used int, err error) {
	if p.inPieces {
		return p.nextPiece(buf)
	}
	for used < len(buf) && (buf[used] == '\n' || buf[used] == '\r') {
		used++
	}
	if used == len(buf) {
		return nil, used, nil
	}
	n, err := p.parse(buf[used:])
	if n == 0 && err == nil {
		return nil, used, nil
	}
	p.searched, p.head = 0, 0
	return &p.frame, used + n, err
}

func (p *Parser) parse(buf []byte) (int, error) {
	f, fresh := &p.frame, p.head == 0
	if fresh {
		if err := p.findHead(buf); err != nil || p.head == 0 {
			return 0, err
		}
	}
	body := buf[p.head:]
	end := f.Length
	if end < 0 {
		if end = bytes.IndexByte(buf[p.searched:], 0); end >= 0 {
			end += p.searched - p.head
		}
		p.searched = len(buf)
	}
	whole := end >= 0 && end < len(body)
	if !whole && (p.PieceBytes == 0 || max(end, len(body)) <= p.PieceBytes) {
		return 0, nil
	}
	if !fresh {
		_, _ = p.readHead(buf) // the bytes may have moved; they were good before
	}
	if !whole {
		f.Body, f.More = body, true
		p.inPieces, p.missing = true, max(f.Length-len(body), -1)
		return len(buf), nil
	}
	f.Body = body[:end:end]
	return p.head + end + 1, terminated(body[end])
}

func terminated(last byte) error {
	if last != 0 {
		return fmt.Errorf("%w: no NUL follows the body; content-length must count its bytes, not its characters", ErrMalformed)
	}
	return nil
}

func (p *Parser) nextPiece(buf []byte) (*Frame, int, error) {
	if len(buf) == 0 {
		return nil, 0, nil
	}
	f, end := &p.frame, p.missing
	f.Command, f.Headers = "", f.Headers[:0]
	if end < 0 {
		end = bytes.IndexByte(buf, 0)
	}
	if end < 0 || end >= len(buf) {
		f.Body, p.missing = buf, max(p.missing-len(buf), -1)
		return f, len(buf), nil
	}
	f.Body, f.More, p.inPieces = buf[:end:end], false, false
	return f, end + 1, terminated(buf[end])
}

// findHead sets p.head if the head is complete. Past the command, one that arrives
// in parts is read again only when there is a reason to.
func (p *Parser) findHead(buf []byte) (err error) {
	over := p.MaxHeadBytes > 0 && len(buf) >= p.MaxHeadBytes
	if over {
		buf = buf[:p.MaxHeadBytes]
	}
	if p.searched > longestCommandLine && !over && !mayEndHead(buf[p.searched-2:]) {
		p.searched = len(buf)
		return nil
	}
	if p.head, err = p.readHead(buf); p.head == 0 && err == nil && over {
		err = fmt.Errorf("%w: the limit is %d bytes", ErrHeadSize, p.MaxHeadBytes)
	}
	p.searched = cmp.Or(p.head, len(buf))
	return err
}

func mayEndHead(b []byte) bool {
	return bytes.Contains(b, []byte("\n\n")) || bytes.Contains(b, []byte("\n\r\n")) || bytes.IndexByte(b, 0) >= 0
}

const longestCommandLine = len(Unsubscribe + "\r\n")

// cutLine returns the line at buf[at:] and where the next starts, which is 0 if it has no end.
func cutLine(buf []byte, at int) (line []byte, next int) {
	n := bytes.IndexByte(buf[at:], '\n')
	if n < 0 {
		return buf[at:], 0
	}
	if next = at + n + 1; n > 0 && buf[at+n-1] == '\r' {
		n--
	}
	return buf[at : at+n : at+n], next
}

// readHead fills p.frame up to its body and returns the size of that, or 0 if it is incomplete.
func (p *Parser) readHead(buf []byte) (size int, err error) {
	f := &p.frame
	*f = Frame{Headers: f.Headers[:0], Length: -1}
	line, at := cutLine(buf, 0)
	for _, c := range &commands {
		if at > 0 && string(line) == string(c) {
			f.Command = c
			break
		}
	}
	if f.Command == "" && (at > 0 || len(line) >= longestCommandLine || bytes.IndexByte(line, 0) >= 0) {
		return 0, fmt.Errorf("%w %.40q", ErrCommand, line[:min(len(line), longestCommandLine)])
	}
	for at > 0 {
		if line, at = cutLine(buf, at); at == 0 {
			break
		}
		if len(line) == 0 {
			size = at
			break
		}
		if p.MaxHeaders > 0 && len(f.Headers) == p.MaxHeaders {
			return 0, fmt.Errorf("%w: the limit is %d", ErrHeaders, p.MaxHeaders)
		}
		if colon := bytes.IndexByte(line, ':'); colon > 0 {
			f.Headers = append(f.Headers, Header{line[:colon:colon], line[colon+1:]})
		} else if err == nil {
			err = fmt.Errorf("%w: the header line %.40q is not NAME:VALUE", ErrMalformed, line)
		}
	}
	head := buf[:cmp.Or(size, len(buf))]
	if p.Version != V10 && f.Command != Connect && f.Command != Connected && bytes.IndexByte(head, '\\') >= 0 {
		err = cmp.Or(err, p.unescapeAll())
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return 0, fmt.Errorf("%w: a NUL comes before the blank line that ends the headers", ErrMalformed)
	}
	if text, ok := f.Get("content-length"); ok && err == nil {
		n, bad := strconv.ParseUint(string(text), 10, strconv.IntSize-2)
		if f.Length = int(n); bad != nil {
			err = fmt.Errorf("%w: content-length %.40q is not a number of bytes", ErrMalformed, text)
		}
	}
	return size, err
}

func (p *Parser) unescapeAll() (err error) {
	p.unescaped = p.unescaped[:0]
	for i := range p.frame.Headers {
		h := &p.frame.Headers[i]
		err = cmp.Or(err, p.unescape(&h.Name), p.unescape(&h.Value))
	}
	return err
}

func (p *Parser) unescape(text *[]byte) error {
	out, rest := p.unescaped, *text
	for {
		plain, after, found := bytes.Cut(rest, []byte{'\\'})
		if out = append(out, plain...); !found {
			break
		}
		switch letter := after[:min(len(after), 1)]; {
		case string(letter) == "n":
			out = append(out, '\n')
		case string(letter) == "c":
			out = append(out, ':')
		case string(letter) == `\`:
			out = append(out, '\\')
		case string(letter) == "r" && p.Version == V12:
			out = append(out, '\r')
		default:
			return fmt.Errorf(`%w: STOMP %s has no escape \%s, found in %.40q; write a backslash as \\`, ErrMalformed, p.Version, letter, *text)
		}
		rest = after[1:]
	}
	*text, p.unescaped = out[len(p.unescaped):len(out):len(out)], out
	return nil
}
