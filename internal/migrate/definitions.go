package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/internal/client"
)

// login is who this command is to warren.
type login struct {
	Name string
	Tags tags
}

// tags are an array or, before RabbitMQ 3.9, one string.
type tags []string

func (t *tags) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' })
	return nil
}

// entry has the fields by which any entry of a definitions file is judged.
type entry struct {
	Name, User, VHost      string
	Configure, Write, Read string
	Hash                   []byte `json:"password_hash"`
	Algorithm              string `json:"hashing_algorithm"`
	Tags                   tags
}

func (m *migration) copyDefinitions(ctx context.Context) error {
	me, err := m.whoAmI(ctx)
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	file, err := client.Ask[map[string]json.RawMessage](ctx, m.source.api, client.Call{Path: client.Path("definitions")})
	if err != nil {
		return fmt.Errorf("reading the source's definitions: %w", err)
	}
	for section, content := range file {
		var entries []json.RawMessage
		if json.Unmarshal(content, &entries) != nil {
			continue // a version or a remark
		}
		entries = slices.DeleteFunc(entries, func(raw json.RawMessage) bool {
			var e entry
			_ = json.Unmarshal(raw, &e) // the import judges whatever does not fit
			if section == "policies" && strings.HasPrefix(e.Name, policyPrefix) {
				m.leftover[place{e.VHost, e.Name}] = true
				return true
			}
			return !m.wanted(section, e) || m.locksOut(me, section, e)
		})
		if section == "vhosts" && m.VHost != "" && len(entries) == 0 {
			return fmt.Errorf("the source has no vhost %q", m.VHost)
		}
		file[section], _ = json.Marshal(entries) // they were JSON a moment ago
	}
	encoded, _ := json.Marshal(file)
	imported, err := m.To.Import(ctx, client.Import{Definitions: encoded, DryRun: m.DryRun, Partial: true})
	if err != nil {
		return fmt.Errorf("importing the definitions: %w", err)
	}
	m.report.Definitions = imported.Summary(m.DryRun)
	m.report.Uncarried = append(m.report.Uncarried, imported.Skipped...)
	return nil
}

func (m *migration) whoAmI(ctx context.Context) (login, error) {
	broker, err := client.Ask[overview](ctx, m.To, client.Call{Path: client.Path("overview")})
	if err != nil {
		return login{}, err
	}
	if broker.Warren == "" {
		return login{}, errors.New("this broker is not warren; RabbitMQ's address goes in --from")
	}
	return client.Ask[login](ctx, m.To, client.Call{Path: client.Path("whoami")})
}

func (m *migration) wanted(section string, e entry) bool {
	if section == "vhosts" {
		e.VHost = e.Name
	}
	return m.VHost == "" || e.VHost == "" || e.VHost == m.VHost
}

// locksOut reports whether an entry could take from this command, now or on its next
// run, the login or the rights that it needs. It lists what is lost by leaving it out.
func (m *migration) locksOut(me login, section string, e entry) bool {
	switch {
	case section == "users" && e.Name == me.Name:
		mine := m.To.URL().User
		password, _ := mine.Password()
		same := mine.String() == m.source.api.URL().User.String() || new(auth.Verifier).Check(auth.Hash{Algorithm: e.Algorithm, Data: e.Hash}, password) == nil
		if !same || mine.Username() != me.Name { // a token's user is not the URL's
			m.report.uncarried(fmt.Sprintf("the password of user '%s'", me.Name),
				"this command logs in to warren as that user, so warren's password stays; when you are done, set the old one with `warren users passwd`")
		}
		if !slices.Equal(slices.Sorted(slices.Values(e.Tags)), slices.Sorted(slices.Values(me.Tags))) {
			m.report.uncarried(fmt.Sprintf("the tags %q of user '%s'", []string(e.Tags), me.Name),
				"this command logs in to warren as that user, so warren's tags stay; when you are done, set them with `warren users tags`")
		}
		return true
	case section == "permissions" && e.User == me.Name && (e.Configure != ".*" || e.Write != ".*" || e.Read != ".*"):
		m.report.uncarried(fmt.Sprintf("the permissions %q %q %q of user '%s' in vhost '%s'", e.Configure, e.Write, e.Read, me.Name, e.VHost),
			"this command logs in to warren as that user, and needs all; when you are done, set them with `warren permissions set`")
		return true
	}
	return false
}
