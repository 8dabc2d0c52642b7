package wire

import "strconv"

// Text is what a header can be made from.
type Text interface{ ~string | ~[]byte }

// AppendCommand starts a frame. Headers follow, and then AppendBody or AppendEnd.
func AppendCommand(buf []byte, c Command) []byte { return append(append(buf, c...), '\n') }

// AppendHeader appends one header. Those of CONNECT and CONNECTED take V10,
// whatever the session's version.
func AppendHeader[N, V Text](buf []byte, v Version, name N, value V) []byte {
	buf = append(appendEscaped(buf, &escapes[v].name, name), ':')
	return append(appendEscaped(buf, &escapes[v].value, value), '\n')
}

// AppendValue appends a part of a header's value.
func AppendValue[V Text](buf []byte, v Version, value V) []byte {
	return appendEscaped(buf, &escapes[v].value, value)
}

// AppendLength ends the headers with content-length. The body and a NUL must follow.
func AppendLength(buf []byte, length int) []byte {
	buf = strconv.AppendInt(append(buf, "content-length:"...), int64(length), 10)
	return append(buf, '\n', '\n')
}

// AppendBody ends a frame with content-length and a body.
func AppendBody[B Text](buf []byte, body B) []byte {
	return append(append(AppendLength(buf, len(body)), body...), 0)
}

// AppendEnd ends a frame that has no body.
func AppendEnd(buf []byte) []byte { return append(buf, '\n', 0) }

// escapeTable holds, for each byte, the letter that follows a backslash in its
// place, or 0, or replaced.
type escapeTable [256]byte

// replaced marks NUL, which no version can escape and at which clients end a frame.
const replaced = 1

// Version 1.0 has no escapes, but what would end a name or a line must not pass.
var escapes = [...]struct{ name, value escapeTable }{
	V10: {escapeTable{0: replaced, '\n': 'n', ':': 'c'}, escapeTable{0: replaced, '\n': 'n'}},
	V11: {escapes11, escapes11},
	V12: {escapes12, escapes12},
}

var (
	escapes11 = escapeTable{0: replaced, '\n': 'n', ':': 'c', '\\': '\\'}
	escapes12 = escapeTable{0: replaced, '\n': 'n', ':': 'c', '\\': '\\', '\r': 'r'}
)

func appendEscaped[T Text](buf []byte, table *escapeTable, text T) []byte {
	from := 0
	for i := range len(text) {
		letter := table[text[i]]
		if letter == 0 {
			continue
		}
		if buf, from = append(buf, text[from:i]...), i+1; letter == replaced {
			buf = append(buf, "\uFFFD"...)
		} else {
			buf = append(buf, '\\', letter)
		}
	}
	return append(buf, text[from:]...)
}
