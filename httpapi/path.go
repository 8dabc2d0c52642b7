package httpapi

import (
	"net/url"
	"strings"
)

// completeEscapes encodes the bytes of a path that its client left raw, such as |.
// With one of those in it, url.URL forgets which slashes were encoded, and the name
// a|b%2Fcontents would be taken for a part of the queue a|b.
func completeEscapes(u *url.URL) {
	if u.RawPath == "" || u.RawPath == u.EscapedPath() {
		return
	}
	pieces := strings.Split(u.RawPath, "%")
	for i, piece := range pieces {
		pieces[i] = (&url.URL{Path: piece}).EscapedPath()
	}
	u.RawPath = strings.Join(pieces, "%")
}
