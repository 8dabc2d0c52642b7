package management

import (
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// concerns reports whether the path, as far as it names a user and a vhost, names these.
func (c *call) concerns(user, vhost string) bool {
	named := c.name("user")
	return (named == "" || named == user) && (c.vhost == "" || c.vhost == vhost)
}

func (c *call) checkUser() error {
	if _, ok := c.broker.User(c.name("user")); !ok && c.name("user") != "" {
		return errNotFound
	}
	return nil
}

func (c *call) grants() []core.Grant {
	return only(c.broker.Grants(), func(g core.Grant) bool { return c.concerns(g.User, g.VHost) })
}

func listGrants(c *call) error {
	if err := c.checkUser(); err != nil {
		return err
	}
	user := func(g core.Grant) string { return g.User }
	return listing[core.Grant, rabbitjson.Grant]{name: user, show: rabbitjson.ShowGrant}.send(c, c.grants())
}

func getGrant(c *call) error {
	list := c.grants()
	if len(list) == 0 {
		return errNotFound
	}
	return answer(c, rabbitjson.ShowGrant(list[0]))
}

func putGrant(c *call) error {
	var p auth.Permissions
	if err := c.read(func(o *object) { p = rabbitjson.ReadPermissions(o) }); err != nil {
		return err
	}
	existed := len(c.grants()) > 0
	return c.put(existed, c.changed(invalid(c.broker.SetPermissions(c.name("user"), c.vhost, p))))
}

func deleteGrant(c *call) error {
	return c.done(c.changed(gone(c.broker.ClearPermissions(c.name("user"), c.vhost))))
}

// topicGrants lists those that the path concerns, for one exchange or, with nil, for all.
func (c *call) topicGrants(exchange *string) []core.TopicGrant {
	return only(c.broker.TopicGrants(), func(g core.TopicGrant) bool {
		return c.concerns(g.User, g.VHost) && (exchange == nil || *exchange == g.Exchange)
	})
}

func listTopicGrants(c *call) error {
	list := c.topicGrants(nil)
	if err := c.checkUser(); err != nil || len(list) == 0 && c.vhost != "" && c.name("user") != "" {
		return errNotFound
	}
	user := func(g core.TopicGrant) string { return g.User }
	return listing[core.TopicGrant, rabbitjson.TopicGrant]{name: user, show: rabbitjson.ShowTopicGrant}.send(c, list)
}

func putTopicGrant(c *call) error {
	var g core.TopicGrant
	if err := c.read(func(o *object) { g = rabbitjson.ReadTopicGrant(o, c.name("user"), c.vhost) }); err != nil {
		return err
	}
	existed := len(c.topicGrants(&g.Exchange)) > 0
	return c.put(existed, c.changed(invalid(c.broker.SetTopicPermissions(g))))
}

func deleteTopicGrants(c *call) error { return c.clearTopicGrants(nil) }

// deleteTopicGrant takes amq.default for the default exchange, unless a permission was given under that very name.
func deleteTopicGrant(c *call) error {
	exchange := c.name("exchange")
	if len(c.topicGrants(&exchange)) == 0 {
		exchange = c.exchange("exchange")
	}
	return c.clearTopicGrants(&exchange)
}

func (c *call) clearTopicGrants(exchange *string) error {
	return c.done(c.changed(gone(c.broker.ClearTopicPermissions(c.name("user"), c.vhost, exchange))))
}
