package core

import (
	"cmp"
	"fmt"
)

// populate gives a new broker its first users.
func (b *Broker) populate() error {
	d := b.options.Definitions
	b.options.Definitions = nil
	if len(b.users) > 0 || b.record.UserDeleted {
		return nil
	}
	if d == nil || len(d.Users) == 0 {
		if err := b.firstStart(); err != nil || d == nil {
			return err
		}
	}
	return b.Load(*d)
}

// Load imports the definitions that the broker was started with. If they have no
// users, the default one gets permissions in their new vhosts.
func (b *Broker) Load(d Definitions) error {
	var options ImportOptions
	if len(d.Users) == 0 {
		options.By = cmp.Or(b.options.DefaultUser, guest)
	}
	if _, err := b.Import(d, options); err != nil {
		return fmt.Errorf("--definitions: %w", err)
	}
	return nil
}

func (b *Broker) firstStart() error {
	name, password := cmp.Or(b.options.DefaultUser, guest), b.options.DefaultPassword
	if password == "" && name != guest {
		return fmt.Errorf("the default user %q needs a password: set --default-pass", name)
	}
	spec, vhost := UserSpec{name, hashPassword(cmp.Or(password, guest)), []string{administratorTag}}, cmp.Or(b.options.DefaultVHost, DefaultVHost)
	return b.change(func(p *plan) error {
		return firstError(p.defineUser(spec), p.ensureVHost(vhost), p.setPermissions(Grant{name, vhost, allPermissions}))
	})
}
