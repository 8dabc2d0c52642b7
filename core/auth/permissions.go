package auth

import "fmt"

// Access is a kind of operation on a queue or an exchange.
type Access int

// The kinds of access, as RabbitMQ divides them.
const (
	Configure Access = iota // declare and delete
	Write                   // publish, and be a binding's destination
	Read                    // get, consume, purge, and be a binding's source
)

func (a Access) String() string {
	switch a {
	case Configure:
		return "configure"
	case Write:
		return "write"
	case Read:
		return "read"
	}
	return fmt.Sprintf("Access(%d)", int(a))
}

// Permissions says which names a user may use in one vhost. Each field is an
// unanchored regular expression; an empty one denies all.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Rules are compiled Permissions, safe for concurrent use.
type Rules struct {
	byAccess [Read + 1]Pattern
}

// Compile checks the patterns. Its error names the field at fault.
func (p Permissions) Compile() (*Rules, error) {
	var r Rules
	for a, text := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		if text == "" {
			continue
		}
		var err error
		if r.byAccess[a], err = compilePattern(text); err != nil {
			return nil, fmt.Errorf("%s permission %q: %w", Access(a), text, err)
		}
	}
	return &r, nil
}

// Allow reports whether the access to name is permitted. Nil Rules deny everything.
// An error says why it could not be judged; see Pattern.Try.
func (r *Rules) Allow(a Access, name string) (bool, error) {
	if r == nil {
		return false, nil
	}
	return r.byAccess[a].Try(name)
}
