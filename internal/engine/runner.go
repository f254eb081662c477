package engine

import (
	"context"
	"io"
	"strconv"
	"strings"
)

// A pluginRunner shows go-plugin a launched engine, be it a child or one of engine-host's.
// Of the engine's output it relays only the handshake.
type pluginRunner struct{ p *process }

func (pluginRunner) Start(context.Context) error     { return nil }
func (pluginRunner) Diagnose(context.Context) string { return "" }
func (pluginRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (r pluginRunner) Name() string                  { return r.p.launched.Started().Path }
func (r pluginRunner) ID() string                    { return strconv.Itoa(r.p.launched.Started().PID) }

func (r pluginRunner) Stdout() io.ReadCloser {
	return io.NopCloser(strings.NewReader(r.p.launched.Handshake()))
}

func (r pluginRunner) Wait(context.Context) error {
	<-r.p.exited
	return r.p.exitErr
}

func (r pluginRunner) Kill(context.Context) error {
	r.p.kill()
	return nil
}

func (r pluginRunner) PluginToHost(network, _ string) (string, string, error) {
	return network, r.p.socket, nil
}

func (pluginRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
