package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/internal/client"
)

// noun holds the flags that a command shares with its sub-commands.
type noun struct {
	Remote remote `embed:"" group:"Broker"`
}

// AfterApply hands the flags to the sub-command's Run.
func (n *noun) AfterApply(ctx *kong.Context) error {
	broker, err := n.Remote.client()
	ctx.Bind(&admin{broker, n.Remote.VHost})
	return err
}

// admin is a broker's management API, as the flags chose it.
type admin struct {
	broker *client.Client
	only   string // --vhost, which may be empty
}

// vhost is where a change goes.
func (a *admin) vhost() string { return cmp.Or(a.only, "/") }

// scoped is the path of a list: that of every vhost unless one was named.
func (a *admin) scoped(list ...string) string {
	if a.only != "" {
		list = append(list, a.only)
	}
	return client.Path(list...)
}

// inScope names the vhost in the failure of a call to a scoped path.
func (a *admin) inScope(err error) error {
	if a.only == "" {
		return err
	}
	return fmt.Errorf("%s: %w", name(a.only).as("vhost"), err)
}

// describe names a thing that lives in a vhost.
func (a *admin) describe(kind string, n name) string {
	return fmt.Sprintf("%s in %s", n.as(kind), name(a.vhost()).as("vhost"))
}

// change makes a call and says what it did, or to what it could not.
func (a *admin) change(did, what string, call client.Call) error {
	do := a.broker.Do
	if call.Method == http.MethodDelete {
		do = a.broker.DoOnce // a repeat would purge newer messages, or find nothing to delete
	}
	if err := do(context.Background(), call); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	_, err := fmt.Println(did, what)
	return err
}

// fetch gets one object.
func (a *admin) fetch(what string, path ...string) (object, error) {
	found, err := client.Ask[object](context.Background(), a.broker, client.Call{Path: client.Path(path...)})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return found, nil
}

// absent guards a PUT that would otherwise replace what is there.
func (a *admin) absent(what string, path ...string) error {
	_, err := a.fetch(what, path...)
	switch {
	case err == nil:
		return fmt.Errorf("%s already exists", what)
	case client.Status(err) == http.StatusNotFound:
		return nil
	}
	return err
}

func put(body object, path ...string) client.Call {
	return client.Call{Method: http.MethodPut, Path: client.Path(path...), Body: encode(body)}
}

func remove(path ...string) client.Call {
	return client.Call{Method: http.MethodDelete, Path: client.Path(path...)}
}

// object is a JSON object whose values stay as they were written.
type object map[string]json.RawMessage

func encode[T string | bool | int | []string | object](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // these types always can be, as an object's values are valid
	return encoded
}

// text returns a field that is a string, or "".
func (o object) text(field string) (s string) {
	_ = json.Unmarshal(o[field], &s)
	return s
}

// name is an argument that an unset shell variable must not pass for.
type name string

func (n name) Validate() error {
	if n == "" {
		return errors.New("the name is empty")
	}
	return nil
}

func (n name) as(kind string) string { return kind + " '" + client.Visible(string(n)) + "'" }

// arguments is the flag for those of a queue, an exchange or a binding.
type arguments struct {
	Arg []string `env:"-" short:"a" sep:"none" placeholder:"NAME=VALUE" help:"An argument; repeat for more. The value is JSON, or else a string."`
}

func (a arguments) object() (object, error) {
	all := object{}
	for _, arg := range a.Arg {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--arg %.40q is not NAME=VALUE", arg)
		}
		if all[key] = json.RawMessage(value); !json.Valid(all[key]) {
			all[key] = encode(value)
		}
	}
	return all, nil
}
