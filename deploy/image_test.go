package deploy

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// firstMatch returns what a pattern's group matches first in a file. ^ and $ are those of a line.
func firstMatch(t *testing.T, path, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(readFile(t, path))
	if match == nil {
		t.Fatalf("%s has nothing like %s", path, pattern)
	}
	return match[1]
}

func TestTheImageUsesTheProjectsToolchains(t *testing.T) {
	harness.Equal(t, "Go", firstMatch(t, "Dockerfile", `^FROM golang:([\d.]+)`), firstMatch(t, "../go.mod", `^go (\d+\.\d+)`))
	harness.Equal(t, "Rust", firstMatch(t, "Dockerfile", `^FROM rust:([\d.]+)`),
		firstMatch(t, "../rust/flight-engine/Cargo.toml", `^rust-version = "(.+)"`))
	harness.Equal(t, "the Debian release that runs the engine", firstMatch(t, "Dockerfile", `^FROM debian:(\w+)`),
		firstMatch(t, "Dockerfile", `^FROM rust:[\d.]+-(\w+)`))
}

func TestTheImageCopiesWhatTheProgramsImport(t *testing.T) {
	root, err := filepath.Abs("..")
	harness.Must(t, err)
	allowed := strings.Split(readFile(t, "Dockerfile.dockerignore"), "\n")
	var copied []string
	for line := range strings.Lines(readFile(t, "Dockerfile")) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "COPY" && !strings.HasPrefix(words[1], "--from") {
			copied = append(copied, words[1:len(words)-1]...)
		}
	}
	for _, source := range copied {
		if matches, _ := filepath.Glob(filepath.Join(root, source)); matches == nil || !slices.Contains(allowed, "!"+source) {
			t.Errorf("%s is copied, but does not exist or is ignored", source)
		}
	}

	list := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}", "./cmd/...")
	list.Dir = root
	module := firstMatch(t, "../go.mod", `^module (.+)`)
	for imported := range strings.FieldsSeq(output(t, list)) {
		if !slices.ContainsFunc(copied, func(folder string) bool { return strings.HasPrefix(imported+"/", module+"/"+folder+"/") }) {
			t.Errorf("%s is not copied", imported)
		}
	}
}
