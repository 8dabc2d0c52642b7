package management

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

// route is one operation.
type route struct {
	method, path string
	access       access
	serve        func(*call) error

	segments []string // of the whole path; one in braces stands for a name
}

// newRoute takes a method and a path, which is under /api/ unless it starts with a slash.
func newRoute(pattern string, a access, serve func(*call) error) *route {
	method, path, _ := strings.Cut(pattern, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/" + path
	}
	return &route{method, path, a, serve, strings.Split(path[1:], "/")}
}

func isName(segment string) bool { return strings.HasPrefix(segment, "{") }

func (r *route) matches(segments []string) bool {
	return slices.EqualFunc(r.segments, segments, func(want, got string) bool {
		if !isName(want) {
			return want == got
		}
		// Only an exchange can have an empty name; to the core an empty vhost means all.
		return got != "" || want == "{exchange}"
	})
}

// findRoute splits the path before it decodes it, as names hold slashes.
func (c *call) findRoute() error {
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(c.R.URL.EscapedPath(), "/"), "/"), "/")
	for i, s := range segments {
		segments[i], _ = url.PathUnescape(s) // EscapedPath is always a valid encoding
	}
	method := c.R.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	var allowed []string
	for _, r := range c.routes {
		switch {
		case !r.matches(segments):
		case r.method == method:
			c.route, c.segments = r, segments
			return nil
		case !slices.Contains(allowed, r.method):
			allowed = append(allowed, r.method)
		}
	}
	if allowed == nil {
		return errNotFound
	}
	c.W.Header().Set("Allow", strings.Join(allowed, ", "))
	return front.Problem(http.StatusMethodNotAllowed, "this route does not take %.20s: use %s", c.R.Method, strings.Join(allowed, ", "))
}

// name returns what stands in the path for a wildcard, or "" if the route has none such.
func (c *call) name(wildcard string) string {
	if i := slices.Index(c.route.segments, "{"+wildcard+"}"); i >= 0 {
		return c.segments[i]
	}
	return ""
}

// exchange is name for an exchange: the default one is called amq.default in a path.
func (c *call) exchange(wildcard string) string {
	if name := c.name(wildcard); name != "amq.default" {
		return name
	}
	return ""
}

// checkNames looks at those of queues and exchanges, which go through a session.
func (c *call) checkNames() error {
	for _, wildcard := range [...]string{"queue", "exchange", "destination"} {
		switch name := c.name(wildcard); {
		case len(name) > message.MaxShortString:
			return badRequest("the name %.60q has %d bytes, over the limit of %d", name, len(name), message.MaxShortString)
		case strings.ContainsAny(name, "\r\n"): // the core would drop them in some calls and not in others
			return badRequest("the name %.60q holds a line end: remove it", name)
		}
	}
	return nil
}
