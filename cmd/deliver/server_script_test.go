package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/deliver-logs/deliver/test/harness"
)

// scriptServer gives a script a server, which is not started until the script says `serve`.
type scriptServer struct {
	*harness.Server
	t testing.TB
}

func setUpServer(env *testscript.Env) {
	t := env.T().(testing.TB)
	s := scriptServer{harness.New(t), t}
	s.Env = append(s.Env, "OUT="+s.FileRoot)
	env.Values["server"] = s
	env.Setenv("OUT", s.FileRoot)
}

func serverOf(ts *testscript.TestScript) scriptServer { return ts.Value("server").(scriptServer) }

// serve is `serve [FLAG...]`: it starts the server, or restarts it, and points the commands at it.
func serve(ts *testscript.TestScript, _ bool, flags []string) {
	s := serverOf(ts)
	if s.URL() != "" {
		s.Stop()
	}
	s.Args = flags
	s.Start()
	ts.Setenv("DELIVER_URL", s.URL())
	ts.Setenv("DELIVER_TOKEN", harness.AdminToken)
}

// await is `await PATTERN PROGRAM ARG...`: exec, again and again until the output matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	harness.Eventually(serverOf(ts).t, args[0], func() bool {
		ts.Check(ts.Exec(args[1], args[2:]...))
		return pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// delivered is `delivered FOLDER`: it prints the sorted rows in a folder under $OUT.
func delivered(ts *testscript.TestScript, _ bool, args []string) {
	for _, row := range serverOf(ts).FolderRows(args[0]) {
		fmt.Fprintln(ts.Stdout(), row)
	}
}
