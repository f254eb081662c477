package main

import (
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/deliver-logs/deliver/internal/engine"
)

// engineFlags are those of every command that runs SQL.
type engineFlags struct {
	path    string
	memory  byteSize
	timeout time.Duration
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	f.memory = engine.DefaultMemoryLimit
	flags.StringVar(&f.path, "engine", "", "the flight-engine `binary` (default: beside this program, then on PATH)")
	flags.Var(&f.memory, "engine-memory", "memory that one engine may use")
	flags.DurationVar(&f.timeout, "engine-timeout", engine.DefaultTimeout, "time that the engine may take over one batch")
}

func (f *engineFlags) config() (engine.Config, error) {
	if f.timeout <= 0 {
		return engine.Config{}, usagef("--engine-timeout must be more than 0")
	}
	path, err := engine.Find(f.path)
	return engine.Config{Path: path, MemoryLimit: int64(f.memory), Timeout: f.timeout}, err
}

// byteSize is a flag such as 512MiB or 10GB.
type byteSize int64

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	*b = byteSize(min(n, 1<<62))
	return err
}
