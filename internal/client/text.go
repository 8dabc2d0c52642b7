package client

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/warrenmq/warren/httpapi/api"
)

// Visible writes as escapes all that a terminal would act on or hide: control
// characters, direction overrides, and bytes that are not UTF-8.
func Visible(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if text = text[size:]; !unicode.IsGraphic(r) || r == utf8.RuneError {
			quoted := strconv.Quote(piece)
			piece = quoted[1 : len(quoted)-1]
		}
		b.WriteString(piece)
	}
	return b.String()
}

// JSONLine returns a message as one line of JSON that is safe on a terminal too.
// Its lease is left out, as that is the client's to settle.
func JSONLine(m api.Message) ([]byte, error) {
	m.Lease = ""
	encoded, err := json.Marshal(m)
	return append(AppendVisibleJSON(make([]byte, 0, len(encoded)+1), encoded), '\n'), err
}

// AppendVisibleJSON appends JSON, laid out with spaces and newlines at most, with
// escapes for the characters that JSON allows and a terminal would act on.
func AppendVisibleJSON(line, encoded []byte) []byte {
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsGraphic(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line
}
