package management

import (
	"net/http"
	"slices"
)

// role is a tag that opens routes. An administrator has every role, and each role
// includes management.
type role string

const (
	management    role = "management"
	policymaker   role = "policymaker"
	monitoring    role = "monitoring"
	administrator role = "administrator"
)

// access says who may use a route. The zero value lets nobody in.
type access struct {
	role role
	// anyVHost is the role that need not have permissions in the path's vhost.
	anyVHost role
}

var (
	members        = access{management, administrator}
	observers      = access{management, monitoring}
	policymakers   = access{policymaker, administrator}
	monitors       = access{monitoring, administrator}
	administrators = access{administrator, administrator}
)

func (c *call) has(r role) bool {
	return r != "" && slices.ContainsFunc(c.id.Tags(), func(tag string) bool {
		held := role(tag)
		return held == r || held == administrator || r == management && (held == policymaker || held == monitoring)
	})
}

// login admits those who may use the API at all.
func (c *call) login() (err error) {
	switch c.id, err = c.Login(c.broker, c.options.Web, ""); {
	case err != nil:
		return err
	case c.id.Scoped():
		return notAuthorised("a messaging token cannot use the management API")
	case !c.has(management):
		return notAuthorised("Not management user")
	}
	return nil
}

func (c *call) authorise() error {
	if needed := c.route.access.role; !c.has(needed) {
		return notAuthorised("Not %s user", needed)
	}
	if c.vhost = c.name("vhost"); c.vhost == "" {
		return nil
	}
	// An administrator's PUT may create the vhost, or else says itself that it is missing.
	if !c.broker.HasVHost(c.vhost) && (c.route.access != administrators || c.R.Method != http.MethodPut) {
		return errNotFound
	}
	if !c.sees(c.vhost) {
		return notAuthorised("User not authorised to access virtual host")
	}
	return nil
}

// sees reports whether this route shows the caller what is in a vhost.
func (c *call) sees(vhost string) bool {
	return c.has(c.route.access.anyVHost) || c.broker.MayEnter(c.id, vhost)
}

// visible collects a list from the path's vhost or, without one, from all that the caller sees.
func visible[T any](c *call, in func(vhost string) []T) (all []T) {
	if c.vhost != "" || c.has(c.route.access.anyVHost) {
		return in(c.vhost)
	}
	for _, v := range c.broker.VHosts() {
		if c.sees(v.Name) {
			all = append(all, in(v.Name)...)
		}
	}
	return all
}

// owns reports whether the caller may see a user's connections and channels.
func (c *call) owns(user string) bool { return user == c.id.Name || c.has(monitoring) }
