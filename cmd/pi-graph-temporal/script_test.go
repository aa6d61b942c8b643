package main

// This file runs the scripts in testdata/script. Each has a cleared environment,
// $SERVER for a Temporal server that they share, a task queue of its own, and
// these commands beside testscript's own:
//
//	server up|kill    start the script's own server, again if need be, as $SERVER; or kill -9 it
//	guard KEY         set $GUARDED to a TLS proxy of $SERVER that wants this API key; its certificate is ca.pem
//	lines FILE N      wait until the file has N lines or more
//	model FILE        let the real Pi talk to a model with these pitest rules
//	requests N        wait until the model has had N requests, and want no more
//	release NAME      let the model's turns that hold on NAME go on

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/engine/temporal/temporaltest"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pi-graph-temporal": main, "pi-graph": func() { os.Exit(cli.Main()) }})
}

// A stage is what one script has set up. It is kept under the key scene.
type stage struct {
	t      testscript.T
	server temporaltest.Server
	model  *pitest.Server
}

type scene struct{}

func TestScript(t *testing.T) {
	var shared temporaltest.Server
	t.Cleanup(shared.Close)
	address := shared.Address(t)
	verbs := map[string]func(*testscript.TestScript, bool, []string){}
	for name, do := range map[string]func(*stage, *testscript.TestScript, []string){
		"server":   (*stage).switchServer,
		"lines":    (*stage).lines,
		"model":    (*stage).script,
		"requests": (*stage).requests,
		"guard":    (*stage).guard,
		"release":  func(s *stage, _ *testscript.TestScript, args []string) { s.model.Release(args[0]) },
	} {
		verbs[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			do(ts.Value(scene{}).(*stage), ts, args)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"), RequireExplicitExec: true, RequireUniqueNames: true, Cmds: verbs,
		Setup: func(env *testscript.Env) error {
			s := &stage{t: env.T(), model: pitest.NewServer()}
			env.Values[scene{}] = s
			env.Defer(s.server.Close)
			env.Defer(s.model.Close)
			vars, err := s.model.Env(filepath.Join(env.WorkDir, ".home"))
			env.Vars = append(append(vars, env.Vars...), "HOME="+filepath.Join(env.WorkDir, ".home"),
				"SERVER="+address, "TEMPORAL_TASK_QUEUE="+uuid.NewString(), "GORACE=atexit_sleep_ms=0")
			return err
		},
	})
}

func (s *stage) switchServer(ts *testscript.TestScript, args []string) {
	if args[0] == "kill" {
		s.server.Kill()
	} else {
		ts.Setenv("SERVER", s.server.Address(s.t))
	}
}

func (*stage) guard(ts *testscript.TestScript, args []string) {
	var plain http.Protocols
	plain.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ts.Getenv("SERVER")})
	proxy.Transport, proxy.ErrorLog = &http.Transport{Protocols: &plain}, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+args[0] {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, proxy.ErrorLog
	front.StartTLS()
	ts.Defer(func() { front.Config.Close() }) // front.Close would wait for the polls of a worker
	ts.Setenv("GUARDED", front.Listener.Addr().String())
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), certificate, 0o600))
}

func (*stage) lines(ts *testscript.TestScript, args []string) {
	want, err := strconv.Atoi(args[1])
	ts.Check(err)
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		if have := bytes.Count(data, []byte("\n")); have >= want {
			return
		} else if time.Since(began) > patience {
			ts.Fatalf("%s has %d lines", args[0], have)
		}
	}
}

func (s *stage) script(ts *testscript.TestScript, args []string) {
	pitest.Require(s.t)
	rules, err := pitest.Parse([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	s.model.Script(rules...)
}

func (s *stage) requests(ts *testscript.TestScript, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = s.model.Wait(ctx, want) // the count says what is wrong
	if len(s.model.Requests()) != want {
		ts.Fatalf("the model has had %d requests", len(s.model.Requests()))
	}
}

func TestOnlyThisCommandLinksTheSDK(t *testing.T) {
	for command, want := range map[string]bool{".": true, "../pi-graph": false} {
		packages, err := exec.Command("go", "list", "-deps", command).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, library := range []string{"go.temporal.io/", "google.golang.org/grpc"} {
			if strings.Contains(string(packages), library) != want {
				t.Errorf("%s links %s: %t, want %t", command, library, !want, want)
			}
		}
	}
}
