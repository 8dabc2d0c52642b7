package management

import (
	"errors"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

var userList = listing[core.UserSpec, rabbitjson.User]{name: func(u core.UserSpec) string { return u.Name }, show: rabbitjson.ShowUser}

func listUsers(c *call) error { return userList.send(c, c.broker.Users()) }

func listUsersWithoutPermissions(c *call) error {
	permitted := make(map[string]bool)
	for _, g := range c.broker.Grants() {
		permitted[g.User] = true
	}
	return userList.send(c, only(c.broker.Users(), func(u core.UserSpec) bool { return !permitted[u.Name] }))
}

func getUser(c *call) error {
	u, ok := c.broker.User(c.name("user"))
	if !ok {
		return errNotFound
	}
	return answer(c, rabbitjson.ShowUser(u))
}

func putUser(c *call) error {
	u := core.UserSpec{Name: c.name("user")}
	var password string
	err := c.read(func(o *object) {
		o.Need("tags")
		u.Tags = o.Tags()
		u.Hash, password = rabbitjson.ReadHash(o)
	})
	if err != nil {
		return err
	}
	if password != "" {
		u.Hash = auth.HashPassword(password)
	}
	_, existed := c.broker.User(u.Name)
	return c.put(existed, c.broker.DefineUser(u))
}

func deleteUser(c *call) error { return c.done(c.changed(gone(c.broker.DeleteUser(c.name("user"))))) }

func deleteUsers(c *call) error {
	var names []string
	err := c.read(func(o *object) {
		o.Need("users")
		names = o.Strings("users")
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := c.broker.DeleteUser(name); err != nil && !errors.Is(err, core.ErrNotFound) {
			return c.changed(err)
		}
	}
	return c.done(c.changed(nil))
}

type identity struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func whoami(c *call) error {
	return answer(c, struct {
		identity
		Internal bool `json:"is_internal_user"`
	}{identity{c.id.Name, c.id.Tags()}, true})
}

// ticketLife is a working day.
const ticketLife = 8 * time.Hour

func issueTicket(c *call) error {
	expires := time.Now().Add(ticketLife)
	token, err := c.broker.Ticket(c.id, ticketLife)
	if err != nil {
		return err
	}
	return answer(c, struct {
		identity
		Token   string `json:"token"`
		Expires string `json:"expires_at"`
	}{identity{c.id.Name, c.id.Tags()}, token, expires.UTC().Format(time.RFC3339)})
}
