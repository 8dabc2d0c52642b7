package definitions

import (
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

func (p *parser) vhost(e *entry) func() {
	v := rabbitjson.ReadVHost(e.object, core.VHostSpec{Name: e.nameIn("name")})
	e.call("vhost", v.Name, "")
	e.Ignore("limits") // they are among the parameters too
	protected := e.Bool("protected_from_deletion", false)
	e.Within("metadata", func(o *object) { protected = o.Bool("protected_from_deletion", protected) })
	return func() {
		if once(p, e, &p.result.VHosts, v); protected {
			p.skip("deletion protection of "+e.name, "warren has none")
		}
	}
}

func (p *parser) user(e *entry) func() {
	u := core.UserSpec{Name: e.nameIn("name"), Tags: e.Tags()}
	e.call("user", u.Name, "")
	var password string
	algorithm, limited := rabbitjson.Algorithm(e.object), e.Filled("limits")
	foreign := strings.HasPrefix(algorithm, "rabbit_") && algorithm != auth.RabbitSHA256 && algorithm != auth.RabbitSHA512 && e.Filled("password_hash")
	if !foreign {
		u.Hash, password = rabbitjson.ReadHash(e.object)
	}
	return func() {
		if earlier, twice := p.result.Passwords[u.Name]; twice && earlier != password {
			e.Fail("it is listed twice, with different passwords")
			return
		}
		p.result.Passwords[u.Name] = password
		once(p, e, &p.result.Users, u)
		if foreign {
			p.skip("password of "+e.name, "warren cannot check a hash of "+algorithm+": the user has no password until one is set")
		}
		if limited {
			p.skip("limits of "+e.name, "warren has limits for vhosts, not for users")
		}
	}
}

func (p *parser) grant(e *entry) func() {
	g := core.Grant{User: e.nameIn("user"), VHost: p.vhostOf(e), Permissions: rabbitjson.ReadPermissions(e.object)}
	e.call("permissions of user", g.User, g.VHost)
	return func() { once(p, e, &p.result.Grants, g) }
}

func (p *parser) topicGrant(e *entry) func() {
	g := rabbitjson.ReadTopicGrant(e.object, e.nameIn("user"), p.vhostOf(e))
	e.call("topic permissions on '"+g.Exchange+"' of user", g.User, g.VHost)
	return func() { once(p, e, &p.result.TopicGrants, g) }
}
