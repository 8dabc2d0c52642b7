// Package definitions reads and writes RabbitMQ's definitions files.
package definitions

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// Skipped is a part of a file that was left out.
type Skipped struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

// Parse takes a file as people save it. What warren has no counterpart for is left
// out and listed. With intoVHost, the file is of one vhost, and goes into that one.
// An error in an entry is a *core.EntryError.
func Parse(data []byte, intoVHost string) (core.Definitions, []Skipped, error) {
	return (&parser{into: intoVHost}).parse(data)
}

// ParsePartly is Parse, but also leaves out and lists each faulty entry.
func ParsePartly(data []byte, intoVHost string) (core.Definitions, []Skipped, error) {
	return (&parser{into: intoVHost, partly: true}).parse(data)
}

type object = rabbitjson.Object

type parser struct {
	into   string
	partly bool

	result  core.Definitions
	skipped []Skipped
	err     error

	implied string              // the vhost of entries that name none; empty if that is ambiguous
	source  string              // with into: the vhost that entries have named
	seen    map[string]int      // where in its list each entry is, by its name
	dropped map[resource]string // why
	noted   map[string]bool     // unknown keys
}

// maxSkipped bounds the list, which can be many times the size of its file.
const maxSkipped = 250_000

func (p *parser) parse(data []byte) (core.Definitions, []Skipped, error) {
	file, err := rabbitjson.Parse(data)
	if err != nil {
		return core.Definitions{}, nil, err
	}
	p.result.Passwords, p.seen, p.dropped, p.noted = map[string]string{}, map[string]int{}, map[resource]string{}, map[string]bool{}
	p.implied = cmp.Or(p.into, file.Short("original_vhost_name"), core.DefaultVHost)
	p.global(file, "vhosts", p.vhost)
	if vhosts := p.result.VHosts; len(vhosts) == 1 {
		p.implied = vhosts[0].Name
	} else if len(vhosts) > 1 {
		p.implied = ""
	}
	p.global(file, "users", p.user)
	p.global(file, "permissions", p.grant)
	p.global(file, "topic_permissions", p.topicGrant)
	p.global(file, "global_parameters", p.globalParameter)
	p.section(file, "parameters", p.parameter)
	p.section(file, "policies", p.policy)
	p.section(file, "exchanges", p.exchange)
	p.section(file, "queues", p.queue)
	p.section(file, "bindings", p.binding)
	// A one-vhost export has its limits among the parameters too.
	file.Ignore("rabbit_version", "rabbitmq_version", "product_name", "product_version", "warren_version", "explanation",
		"rabbitmq_definition_format", "original_cluster_name", "original_vhost_name", "metadata", "description", "limits")
	p.noteUnknown(file, "the file")
	if err := cmp.Or(p.err, file.Err()); err != nil {
		return core.Definitions{}, nil, err
	}
	return p.result, p.skipped, nil
}

// entry is one object of a list in the file.
type entry struct {
	*object
	name string // for people
}

// An entryReader names its entry and reads its fields. What it returns adds it to
// the result, and is called only if they were sound.
type entryReader func(*entry) (add func())

func (p *parser) section(file *object, key string, read entryReader) {
	for n, o := range file.List(key) {
		if p.err != nil {
			return
		}
		e := &entry{object: o}
		add := read(e)
		if e.Err() == nil {
			p.noteUnknown(o, key)
			add()
		}
		place := "number " + strconv.Itoa(n) + " of " + strconv.Quote(key)
		if err := e.Err(); err != nil && p.partly {
			p.skip(cmp.Or(e.name, place), err.Error())
		} else if err != nil && e.name == "" {
			p.err = &core.EntryError{Entry: place, Err: err}
		} else if err != nil {
			p.err = &core.EntryError{Entry: e.name + " (" + place + ")", Err: err}
		}
	}
}

// global reads a section that belongs to no vhost.
func (p *parser) global(file *object, key string, read entryReader) {
	if p.into == "" {
		p.section(file, key, read)
	} else if file.Filled(key) {
		p.skip(strconv.Quote(key), "an import into one vhost takes only limits, policies, exchanges, queues and bindings")
	}
}

func (p *parser) skip(entry, reason string) {
	if p.skipped = append(p.skipped, Skipped{entry, reason}); len(p.skipped) > maxSkipped {
		p.err = fmt.Errorf("over %d entries cannot be imported, the first being %s: %s", maxSkipped, p.skipped[0].Entry, p.skipped[0].Reason)
	}
}

// noteUnknown lists each unknown key once for its section.
func (p *parser) noteUnknown(o *object, where string) {
	o.Ignore("properties_key", "user_who_performed_action") // from listings
	for _, key := range o.Unknown() {
		if name := fmt.Sprintf("key %.60q in %s", key, where); !p.noted[name] {
			p.noted[name] = true
			p.skip(name, "warren does not know this key")
		}
	}
}

const takenOnce = "it is listed twice, and was taken once"

// once adds an item to a list, unless an entry of that name is already there.
func once[T any](p *parser, e *entry, list *[]T, item T) {
	switch i, twice := p.seen[e.name]; {
	case !twice:
		p.seen[e.name] = len(*list)
		*list = append(*list, item)
	case reflect.DeepEqual((*list)[i], item):
		p.skip(e.name, takenOnce)
	default:
		e.Fail("it is listed twice, with different settings")
	}
}

// vhostOf returns the vhost that an entry goes into.
func (p *parser) vhostOf(e *entry) string {
	named := e.Short("vhost")
	if p.into == "" {
		if named == "" && p.implied == "" {
			e.Fail(`"vhost" is missing, and the file has several`)
		}
		return cmp.Or(named, p.implied)
	}
	if p.source = cmp.Or(p.source, named); named != "" && named != p.source {
		p.err = fmt.Errorf("the file has entries of the vhosts '%s' and '%s': import it as a whole, not into one vhost", p.source, named)
	}
	return p.into
}

// nameIn returns a field that names an entry.
func (e *entry) nameIn(key string) string {
	e.Need(key)
	name := e.Name(key)
	if name == "" && e.Has(key) {
		e.Fail("%q is empty", key)
	}
	return name
}

// exchangeIn is nameIn for an exchange, as the default one's name is empty.
func (e *entry) exchangeIn(key string) string {
	e.Need(key)
	return e.Name(key)
}

// call gives the entry its name for people, if it has one.
func (e *entry) call(kind, name, vhost string) {
	if name == "" {
		return
	}
	if e.name = kind + " '" + name + "'"; vhost != "" {
		e.name += " in vhost '" + vhost + "'"
	}
}
