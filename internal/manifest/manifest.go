// Package manifest reads deliver.yaml, which declares datasets, transformers and jobs, and applies it to a server.
package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/deliver-logs/deliver/internal/client"
	"github.com/deliver-logs/deliver/internal/yamlfile"
)

// A Manifest is a file, with the files and secrets that it names read in.
type Manifest struct {
	root yamlfile.Node
	body map[string]any
	// files has the file that each text came from, by its pointer into the body.
	files map[string]string
}

type object = map[string]any

// Load reads a manifest. A job's keys are left for the server to judge.
func Load(path string) (*Manifest, error) {
	root, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	sections, err := root.Entries("datasets", "transformers", "jobs")
	if err != nil {
		return nil, err
	}
	m := &Manifest{root: root, body: object{}, files: map[string]string{}}
	for _, section := range []struct {
		name string
		read func(item yamlfile.Node, pointer string) (object, error)
	}{{"datasets", m.readDataset}, {"transformers", m.readTransformer}, {"jobs", readJob}} {
		items, err := sections[section.name].Items()
		if err != nil {
			return nil, err
		}
		list := make([]object, len(items))
		for i, item := range items {
			if list[i], err = section.read(item, fmt.Sprintf("/%s/%d", section.name, i)); err != nil {
				return nil, err
			}
		}
		m.body[section.name] = list
	}
	return m, nil
}

func (m *Manifest) readDataset(item yamlfile.Node, pointer string) (object, error) {
	if item.Kind != yaml.ScalarNode {
		return nil, item.Errorf("expected the path of a specification file")
	}
	spec, err := item.Source()
	m.files[pointer+"/spec"] = spec.File
	return object{"spec": spec.Text}, err
}

func (m *Manifest) readTransformer(item yamlfile.Node, pointer string) (object, error) {
	entries, err := item.Entries("name", "description", "sql", "sql_file")
	if err != nil {
		return nil, err
	}
	name, nameErr := entries["name"].Text()
	description, descriptionErr := entries["description"].Text()
	sql, sqlErr := item.SourceAt("sql")
	m.files[pointer+"/code"] = sql.File
	return object{"name": name, "description": description, "code": sql.Text}, errors.Join(nameErr, descriptionErr, sqlErr)
}

func readJob(item yamlfile.Node, _ string) (object, error) {
	entries, err := item.Entries()
	if err != nil {
		return nil, err
	}
	job := object{}
	for key, node := range entries {
		switch key {
		case "destination_conf":
			job[key], err = expandSecrets(node)
		case "name", "zone", "transformer": // any of these may look like a number
			job[key], err = node.Text()
		default:
			job[key], err = toJSON(node)
		}
		if err != nil {
			return nil, err
		}
	}
	// The API takes a filter as JSON in a string, which nobody should have to write.
	if filter, isMap := job["filter"].(object); isMap {
		text, err := json.Marshal(filter)
		if err != nil {
			return nil, entries["filter"].Errorf("%v", err)
		}
		job["filter"] = string(text)
	}
	return job, nil
}

func toJSON(node yamlfile.Node) (value any, err error) {
	switch node.ShortTag() {
	case "!!map":
		entries, err := node.Entries()
		converted := object{}
		for key, entry := range entries {
			if converted[key], err = toJSON(entry); err != nil {
				break
			}
		}
		return converted, err
	case "!!seq":
		items, err := node.Items()
		converted := make([]any, len(items))
		for i, item := range items {
			if converted[i], err = toJSON(item); err != nil {
				break
			}
		}
		return converted, err
	case "!!int", "!!float", "!!bool":
		if err = node.Decode(&value); err == nil {
			_, err = json.Marshal(value)
		}
		if err != nil {
			return nil, node.Errorf("%s is not a number or a boolean that JSON has", node.Value)
		}
		return value, nil
	}
	return node.Text()
}

// Options say how to apply a manifest.
type Options struct {
	// Prune deletes what the manifest does not declare.
	Prune  bool
	DryRun bool
}

// Apply makes the server's settings as declared, all or nothing, and returns the API's result.
// Its errors and the client's messages name the file and line that they are about.
func (m *Manifest) Apply(ctx context.Context, c *client.Client, o Options) (json.RawMessage, error) {
	m.body["prune"], m.body["dry_run"] = o.Prune, o.DryRun
	placing := *c
	if c.OnMessage != nil {
		placing.OnMessage = func(n client.Notice) { c.OnMessage(m.place(n)) }
	}
	result, err := client.Call[json.RawMessage](ctx, &placing, http.MethodPost, client.Account+"apply", m.body)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		for i, notice := range refusal.Notices {
			refusal.Notices[i] = m.place(notice)
		}
	}
	return result, err
}

func (m *Manifest) place(n client.Notice) client.Notice {
	pointer := n.Source.Pointer
	if file := m.files[pointer]; file != "" {
		n.Message = file + ": " + n.Message
	} else if pointer != "" {
		n.Message = m.root.Find(strings.Split(pointer, "/")[1:]).Place() + ": " + n.Message
	}
	return n
}
