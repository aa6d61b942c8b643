package viewer_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pi-graph/pigraph/cmd/internal/cli"
	"github.com/pi-graph/pigraph/cmd/internal/viewer"
	"github.com/pi-graph/pigraph/engine/state"
	"github.com/pi-graph/pigraph/journal"
	"github.com/pi-graph/pigraph/pi/app"
	"github.com/pi-graph/pigraph/pi/app/discover"
	"github.com/pi-graph/pigraph/pi/pitest"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = 60 * time.Second

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { closeChromium() }()
	return s.M.Run()
}

func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"pi-graph": func() { os.Exit(cli.Main()) }})
}

// A site is a scratch home with a viewer. Its runs are made by other processes.
type site struct {
	t     testing.TB
	app   *app.App
	env   []string
	url   string
	lines *lines
	// stopViewer stops the latest viewer.
	stopViewer func()
}

func newSite(t testing.TB) *site {
	home := t.TempDir()
	agent := pitest.AgentDir(home)
	a, err := app.New(app.Options{
		Site:    discover.Site{AgentDir: agent, Dir: t.TempDir()},
		DataDir: filepath.Join(agent, "pi-graph"),
	})
	s := &site{t: t, app: a}
	s.check(err)
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "PI_CODING_AGENT_DIR=" + s.app.Site.AgentDir, "PI_OFFLINE=1",
	}
	t.Cleanup(s.app.Close)
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// model lets the real Pi talk to a scripted model.
func (s *site) model(rules ...pitest.Rule) *pitest.Server {
	pitest.Require(s.t)
	m := pitest.NewServer(rules...)
	s.t.Cleanup(m.Close)
	env, err := m.Env(strings.TrimPrefix(s.env[1], "HOME="))
	s.check(err)
	s.env, s.app.Pi.Env = env, env
	return m
}

func (s *site) serve(o viewer.Options) *site {
	o.User = "tester"
	s.app.DetachCommand = slices.Concat([]string{"env", "-i", "GORACE=atexit_sleep_ms=0"}, s.env,
		[]string{"pi-graph", app.DetachedVerb})
	s.t.Cleanup(s.stopRuns)
	server, err := viewer.Listen(s.app, o)
	s.check(err)
	server.WrapListener(func(l net.Listener) net.Listener {
		s.lines = &lines{Listener: l}
		return s.lines
	})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(ctx) }()
	s.stopViewer = sync.OnceFunc(func() {
		cancel()
		s.check(<-done)
	})
	s.t.Cleanup(s.stopViewer)
	s.url = server.URL()
	return s
}

// stopRuns ends the processes of the runs that a page has started.
func (s *site) stopRuns() {
	entries, _ := s.app.Journal.List() // a test may have damaged them
	for _, entry := range entries {
		if entry.Liveness == journal.Live {
			_, _ = s.app.Cancel(context.Background(), app.Cancellation{Run: entry.ID}) // it may end by itself
		}
	}
}

// lines is a listener whose connections can be cut.
type lines struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
	down  bool
}

func (l *lines) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.conns = append(l.conns, conn)
		if l.down {
			conn.Close()
		}
	}
	return conn, err
}

func (l *lines) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	for _, conn := range l.conns {
		conn.Close()
	}
}

func (s *site) write(name, content string) string {
	path := s.app.Site.Abs(name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// graph returns a graph that may run unattended, given the members after its name.
func graph(name, members string) string {
	const policy = `"policy": {"allowNonInteractive": true, "allowNonInteractiveMutations": true}`
	return `{"schemaVersion": 2, "name": "` + name + `", ` + policy + `, ` + members + `}`
}

func fixture(name string) string {
	path, _ := filepath.Abs(filepath.Join("testdata", name+".json"))
	return path
}

// A process is the command, running.
type process struct {
	*exec.Cmd
	t      testing.TB
	output strings.Builder
}

func (s *site) start(args ...string) *process {
	p := &process{Cmd: exec.Command("pi-graph", args...), t: s.t}
	p.Dir = s.app.Site.Dir
	p.Env = slices.Concat(s.env, []string{"GORACE=atexit_sleep_ms=0"})
	p.Stdout, p.Stderr = &p.output, &p.output
	s.check(p.Start())
	s.t.Cleanup(func() {
		_ = p.Process.Kill() // both fail if it has been waited for
		_ = p.Wait()
	})
	return p
}

func (p *process) exits(code int) {
	p.t.Helper()
	defer time.AfterFunc(patience, func() { _ = p.Process.Kill() }).Stop()
	err := p.Wait()
	if p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v: %v; want exit code %d\n%s", p.Args, err, code, &p.output)
	}
}

// request makes a request for a route, with the token. It is a POST if it has a body.
func (s *site) request(route, body string) *http.Request {
	base, token, _ := strings.Cut(s.url, "/?")
	path, query, _ := strings.Cut(route, "?")
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(s.t.Context(), method, base+path+"?"+token+"&"+query, strings.NewReader(body))
	s.check(err)
	return r
}

func (s *site) do(r *http.Request) (status int, header http.Header, body string) {
	s.t.Helper()
	response, err := http.DefaultClient.Do(r)
	s.check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.check(err)
	return response.StatusCode, response.Header, string(data)
}

func (s *site) post(route, body string) state.Value {
	s.t.Helper()
	_, _, text := s.do(s.request(route, body))
	v, err := state.Parse([]byte(text))
	s.check(err)
	return v
}

func (s *site) get(route string) state.Value { return s.post(route, "") }

// await returns a route's answer once it has a value, given as JSON, at a path.
func (s *site) await(route, path, want string) state.Value {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		v := s.get(route)
		if v.Lookup(strings.Split(path, ".")).String() == want || time.Now().After(deadline) {
			s.has(v, path, want)
			return v
		}
	}
}

// has takes pairs of a path and the JSON that v must have there. What is missing reads as null.
func (s *site) has(v state.Value, pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := v.Lookup(strings.Split(pairs[i], ".")).String(); got != pairs[i+1] {
			s.t.Fatalf("%s is %s; want %s, in %.2000s", pairs[i], got, pairs[i+1], v)
		}
	}
}
