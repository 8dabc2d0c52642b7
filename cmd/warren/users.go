package main

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/client"
)

type usersCmd struct {
	noun
	List   listUsersCmd  `cmd:"" default:"withargs" help:"List users (the default)."`
	Add    addUserCmd    `cmd:"" help:"Create a user."`
	Passwd passwdCmd     `cmd:"" help:"Change a user's password."`
	Tags   userTagsCmd   `cmd:"" help:"Replace a user's tags."`
	Delete deleteUserCmd `cmd:"" help:"Delete a user and close their connections."`
}

type listUsersCmd struct{ listing }

func (c *listUsersCmd) Run(a *admin) error {
	return c.print(a, list{path: client.Path("users"), columns: []column{{"NAME", "name"}, {"TAGS", "tags"}}})
}

type credentials struct {
	Name       name    `arg:"" help:"The user."`
	Password   *string `arg:"" optional:"" help:"Without it, it is asked for, or read from standard input."`
	NoPassword bool    `env:"-" help:"Allow no login by password."`
}

func (c credentials) body() (object, error) {
	switch {
	case c.NoPassword && c.Password != nil:
		return nil, errors.New("give either a password or --no-password")
	case c.NoPassword:
		return object{"password_hash": encode("")}, nil
	case c.Password == nil:
		password, err := readPassword()
		if err != nil {
			return nil, err
		}
		c.Password = &password
	}
	switch {
	case *c.Password == "":
		return nil, errors.New("the password is empty; --no-password makes a user without one")
	case strings.ContainsRune(*c.Password, utf8.RuneError): // JSON would carry another password
		return nil, errors.New("the password is not UTF-8")
	}
	return object{"password": encode(*c.Password)}, nil
}

type addUserCmd struct {
	credentials
	Tags []string `env:"-" placeholder:"TAG" help:"Such as administrator, monitoring, policymaker or management."`
}

func (c *addUserCmd) Run(a *admin) error {
	if err := a.absent(c.Name.as("user"), "users", string(c.Name)); err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	body["tags"] = encode(strings.Join(c.Tags, ","))
	return a.change("added", c.Name.as("user"), put(body, "users", string(c.Name)))
}

type passwdCmd struct{ credentials }

func (c *passwdCmd) Run(a *admin) error {
	user, err := a.fetch(c.Name.as("user"), "users", string(c.Name))
	if err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	body["tags"] = user["tags"]
	return a.change("changed the password of", c.Name.as("user"), put(body, "users", string(c.Name)))
}

type userTagsCmd struct {
	Name name     `arg:"" help:"The user."`
	Tags []string `arg:"" optional:"" help:"The new tags; none removes them all."`
}

func (c *userTagsCmd) Run(a *admin) error {
	user, err := a.fetch(c.Name.as("user"), "users", string(c.Name))
	if err != nil {
		return err
	}
	user["tags"] = encode(strings.Join(c.Tags, ",")) // the hash goes back as it came
	return a.change("set the tags of", c.Name.as("user"), put(user, "users", string(c.Name)))
}

type deleteUserCmd struct {
	Name name `arg:"" help:"The user."`
}

func (c *deleteUserCmd) Run(a *admin) error {
	return a.change("deleted", c.Name.as("user"), remove("users", string(c.Name)))
}
