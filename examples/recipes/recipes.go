// Package recipes has ready-made transformers, a folder each. They are in the program so that the API can offer them.
package recipes

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"go.yaml.in/yaml/v3"
)

//go:embed */recipe.yaml */query.sql */sample.json */dataset.yaml
var files embed.FS

// A Recipe is a query, with all that it needs to run.
type Recipe struct {
	ID          string   `json:"id" yaml:"-"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Dataset     string   `json:"dataset"`
	Protect     []string `json:"protect" doc:"The tags that it passes the check for"`
	Accept      []string `json:"accept" doc:"The outputs that the check must accept"`

	SQL    string `json:"sql" yaml:"-"`
	Spec   string `json:"spec" yaml:"-" doc:"The dataset's specification, or empty for a built-in one"`
	Sample string `json:"sample" yaml:"-" doc:"Made-up records, as the intake takes them"`
}

// All returns the recipes, in order of id.
func All() ([]Recipe, error) {
	folders, err := files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	all := make([]Recipe, len(folders))
	for i, folder := range folders {
		if all[i], err = load(folder.Name()); err != nil {
			return nil, fmt.Errorf("recipe %s: %w", folder.Name(), err)
		}
	}
	return all, nil
}

func load(id string) (Recipe, error) {
	r := Recipe{ID: id, Protect: []string{}, Accept: []string{}}
	var about string
	for name, text := range map[string]*string{"recipe.yaml": &about, "query.sql": &r.SQL, "sample.json": &r.Sample, "dataset.yaml": &r.Spec} {
		content, err := files.ReadFile(path.Join(id, name))
		if err != nil && (text != &r.Spec || !errors.Is(err, fs.ErrNotExist)) {
			return r, err
		}
		*text = string(content)
	}
	err := yaml.Unmarshal([]byte(about), &r)
	return r, err
}
