package management

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/definitions"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

func exportDefinitions(c *call) error {
	if name := c.query.Get("download"); name != "" {
		c.W.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	d := c.broker.Export(c.vhost)
	c.begin(http.StatusOK, jsonType)
	return definitions.Write(c, d, c.vhost != "")
}

type importReport struct {
	Counts  map[string]int        `json:"counts"` // of what was, or would be, imported
	Skipped []definitions.Skipped `json:"skipped"`
}

// postDefinitions answers as RabbitMQ does, unless something was left out.
func postDefinitions(c *call) error {
	report, err := c.importFile(core.ImportOptions{})
	if err != nil || len(report.Skipped) == 0 {
		return c.done(err)
	}
	return answer(c, report)
}

func importDefinitions(c *call) error {
	var o core.ImportOptions
	if err := c.flags(map[string]*bool{"dry_run": &o.DryRun, "partial": &o.Partial}); err != nil {
		return err
	}
	report, err := c.importFile(o)
	if err != nil {
		return err
	}
	return answer(c, report)
}

func (c *call) importFile(o core.ImportOptions) (report importReport, err error) {
	data, err := c.readFile()
	if err != nil {
		return report, err
	}
	parse := definitions.Parse
	if o.By = c.id.Name; o.Partial {
		parse = definitions.ParsePartly
	}
	d, skipped, err := parse(data, c.vhost)
	if err != nil {
		return report, badRequest("%v", err)
	}
	faulty, err := c.broker.Import(d, o)
	if _, ok := errors.AsType[*core.EntryError](err); ok {
		return report, badRequest("%v", err)
	} else if err != nil {
		return report, err
	}
	for _, f := range faulty {
		skipped = append(skipped, definitions.Skipped{Entry: f.Entry, Reason: f.Err.Error()})
	}
	if !o.DryRun {
		c.options.Changed()
		c.logSkipped(skipped)
	}
	return importReport{countTaken(&d, faulty), rabbitjson.NotNil(skipped)}, nil
}

func countTaken(d *core.Definitions, faulty []*core.EntryError) map[string]int {
	// The core's name for an entry starts with its kind.
	taken := func(all int, kind string) int {
		return all - len(only(faulty, func(f *core.EntryError) bool { return strings.HasPrefix(f.Entry, kind+" ") }))
	}
	return map[string]int{
		"users": taken(len(d.Users), "user"), "vhosts": taken(len(d.VHosts), "vhost"), "limits": taken(len(d.Limits), "limits"),
		"permissions": taken(len(d.Grants), "permissions"), "topic_permissions": taken(len(d.TopicGrants), "topic permissions"),
		"policies": taken(len(d.Policies), "policy"), "exchanges": taken(len(d.Exchanges), "exchange"),
		"queues": taken(len(d.Queues), "queue"), "bindings": taken(len(d.Bindings), "binding"),
	}
}

const maxLogged = 100

func (c *call) logSkipped(skipped []definitions.Skipped) {
	for _, s := range skipped[:min(len(skipped), maxLogged)] {
		c.options.Logger.Warn("an import left something out", "entry", s.Entry, "reason", s.Reason, "user", c.id.Name, "of", len(skipped))
	}
}

// readFile takes the body or, from a form, its part named file.
func (c *call) readFile() ([]byte, error) {
	data, err := c.readBody(maxDefinitionsBytes)
	kind, params, _ := mime.ParseMediaType(c.R.Header.Get("Content-Type")) // any other is taken for JSON
	if err != nil || kind != "multipart/form-data" {
		return data, err
	}
	for form := multipart.NewReader(bytes.NewReader(data), params["boundary"]); err == nil; {
		var part *multipart.Part
		if part, err = form.NextPart(); err == nil && part.FormName() == "file" {
			if data, err = io.ReadAll(part); err == nil {
				return data, nil
			}
		}
	}
	return nil, badRequest(`the form has no whole part named "file": %v`, err)
}
