package main

import (
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// engineFlags are those of every command that runs SQL.
type engineFlags struct {
	path, host, sha256 string
	keyDir             string
	memory             byteSize
	timeout            time.Duration
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	f.memory = engine.DefaultMemoryLimit
	registerEnginePath(flags, &f.path)
	flags.StringVar(&f.host, "engine-host", "", "have the engine-host at this `socket` start the engines")
	flags.StringVar(&f.sha256, "engine-sha256", "", "run only an engine binary with this checksum, in `hex`")
	flags.StringVar(&f.keyDir, "key-dir", "", "a `folder` of keys for pseudonym(), one a file (DELIVER_KEY_<NAME> comes first)")
	flags.Var(&f.memory, "engine-memory", "memory that one engine may use")
	flags.DurationVar(&f.timeout, "engine-timeout", engine.DefaultTimeout, "time that the engine may take over one batch")
}

func registerEnginePath(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "engine", "", "the flight-engine `binary` (default: beside this program, then on PATH)")
}

func (f *engineFlags) config() (config engine.Config, err error) {
	config = engine.Config{Host: f.host, SHA256: f.sha256, MemoryLimit: int64(f.memory), Timeout: f.timeout, Keys: engine.LocalKeys(f.keyDir)}
	switch err := launch.CheckSHA256(f.sha256); {
	case err != nil:
		return config, usagef("--engine-sha256: %w", err)
	case f.timeout <= 0:
		return config, usagef("--engine-timeout must be more than 0")
	case f.host != "" && f.path != "":
		return config, usagef("with --engine-host, give --engine to engine-host instead")
	}
	if f.host == "" {
		config.Path, err = engine.Find(f.path)
	} else {
		config.Host, err = filepath.Abs(f.host)
	}
	return config, err
}
