package sandbox_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/lab/sandbox/sandboxtest"
)

func TestItIsPrivate(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t, sandboxtest.Options{Nodes: 1, Scheduler: "upstream"})

	t.Run("files", func(t *testing.T) {
		err := filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == s.Dir {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			guarded := filepath.Dir(path) != s.Dir && !info.Mode().IsRegular() // by the private folder's own mode
			if info.Mode().Perm()&0o077 != 0 && !guarded {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})

	t.Run("the API server's is the only port, on loopback", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("reads /proc")
		}
		port, _ := strconv.ParseInt(serverURL(t, s).Port(), 10, 32)
		want := []string{"0100007F:" + strings.ToUpper(strconv.FormatInt(port, 16))}
		if got := listeners(t, s.PID()); !slices.Equal(got, want) {
			t.Errorf("it listens on %v, want %v", got, want)
		}
	})

	t.Run("requests need credentials and rights", func(t *testing.T) {
		nobody := rest.CopyConfig(s.Config)
		nobody.Impersonate.UserName = "nobody"
		for _, c := range []struct {
			config  *rest.Config
			refused func(error) bool
		}{{rest.AnonymousClientConfig(s.Config), apierrors.IsUnauthorized}, {nobody, apierrors.IsForbidden}} {
			_, err := kubernetes.NewForConfigOrDie(c.config).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			if !c.refused(err) {
				t.Errorf("listing nodes as %q: %v", c.config.Impersonate.UserName, err)
			}
		}
	})

	t.Run("a second sandbox is refused", func(t *testing.T) {
		wantRefusal(t, "in use by another berth-sandbox", "--dir", s.Dir)
		if out := kubectl(t, s, "version"); strings.Count(out, "Version: v1.") != 2 {
			t.Errorf("kubectl version:\n%s", out)
		}
	})
}

// listeners returns the TCP addresses on which a process listens, as /proc writes them.
func listeners(t *testing.T, pid int) []string {
	proc := filepath.Join("/proc", strconv.Itoa(pid))
	files, _ := filepath.Glob(filepath.Join(proc, "fd", "*"))
	open := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file)
		open[target] = true
	}
	var addresses []string
	for _, table := range []string{"tcp", "tcp6"} {
		text, err := os.ReadFile(filepath.Join(proc, "net", table))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			const address, state, inode, listening = 1, 3, 9, "0A"
			if f := strings.Fields(line); f[state] == listening && open["socket:["+f[inode]+"]"] {
				addresses = append(addresses, f[address])
			}
		}
	}
	return addresses
}

func TestItReopensItsFolder(t *testing.T) {
	t.Parallel()
	// Too long a path for a socket, and awkward in a flag or a URL.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long, 100% odd ", 8))
	s, err := sandboxtest.Launch(t.Context(), dir, sandboxtest.Options{Nodes: 3, Scheduler: "upstream"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	kubectl(t, s, "delete", "node", "node-2")
	kubectl(t, s, "run", "before", "--image=app")
	awaitPod(t, s, "before", "Running")
	state := func() string {
		return kubectl(t, s, "get", "nodes", "-o", "jsonpath={.items[*].metadata.uid}") +
			kubectl(t, s, "get", "pod", "before", "-o", "jsonpath={.metadata.uid} {.spec.nodeName} {.status.phase} {.status.startTime}")
	}
	want := state()

	for _, end := range []string{"interrupt", "crash"} {
		watch, err := s.Client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{}) // must not hold up the exit
		if err != nil {
			t.Fatal(err)
		}
		if end == "crash" {
			s.Kill()
		} else if err := s.Stop(); err != nil {
			t.Fatal(err)
		} else if _, err := os.Stat(s.Kubeconfig); err == nil {
			t.Error("the kubeconfig outlived the cluster")
		}
		watch.Stop()
		if err := s.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Client.Discovery().ServerVersion(); err != nil {
			t.Errorf("after %s, the old port and credentials: %v", end, err)
		}
		kubectl(t, s, "run", end, "--image=app")
		awaitPod(t, s, end, "Running")
		if got := state(); got != want {
			t.Errorf("after %s: %s, want %s", end, got, want)
		}
	}
}

func TestItMovesFromATakenPortAndGrows(t *testing.T) {
	t.Parallel()
	bare := sandboxtest.Options{Nodes: 1, Zones: 2, NoControllers: true, NoKubelets: true}
	first := sandboxtest.Start(t, bare)
	kubectl(t, first, "run", "lonely", "--image=app") // needs no service account
	if err := first.Stop(); err != nil {
		t.Fatal(err)
	}
	squatter, err := net.Listen("tcp", serverURL(t, first).Host)
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()

	bare.Nodes = 3
	s, err := sandboxtest.Launch(t.Context(), first.Dir, bare)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Kill()
	got := kubectl(t, s, "get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.metadata.labels.topology\.kubernetes\.io/zone}{.spec.taints} {end}`)
	if want := "node-1=zone-a node-2=zone-b node-3=zone-a "; got != want {
		t.Errorf("nodes: %q, want %q", got, want)
	}
	awaitPod(t, s, "lonely", "Pending")
}

func TestAnInterruptDuringTheStartIsClean(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := command(t.Context(), t, "--dir", dir)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, "etcd's socket", func() bool {
		_, err := os.Stat(filepath.Join(dir, "private", "etcd.sock"))
		return err == nil
	})
	if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	t.Parallel()
	holding := func(name, content string) string {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if kept, _ := os.ReadFile(filepath.Join(dir, name)); string(kept) != content {
				t.Errorf("%s was changed to %q", name, kept)
			}
		})
		return dir
	}
	unused := filepath.Join(t.TempDir(), "unused")
	for want, args := range map[string][]string{
		"--dir must name a folder":      {},
		"--nodes must be from 0 to":     {"--dir", unused, "--nodes=-1"},
		"--zones must not be negative":  {"--dir", unused, "--zones=-1"},
		"berth, upstream or none":       {"--dir", unused, "--scheduler=stock"},
		"--node-grace must be at least": {"--dir", unused, "--node-grace=0s"},
		"that no sandbox made":          {"--dir", holding("kubeconfig", "the user's own")},
		"does not describe a sandbox":   {"--dir", holding("sandbox.json", `{"other": "tool"}`)},
		"reading sandbox.json":          {"--dir", holding("sandbox.json", `{"apiVer`)},
		"use a newer berth-sandbox":     {"--dir", holding("sandbox.json", `{"apiVersion": "berth/v2", "kind": "Sandbox"}`)},
		`file\x1b[0m`:                   {"--dir", filepath.Join(holding("file\x1b[0m", "text"), "file\x1b[0m")},
	} {
		wantRefusal(t, want, args...)
	}
	if _, err := os.Stat(unused); err == nil {
		t.Error("a refused command made its folder")
	}
}

func command(ctx context.Context, t *testing.T, args ...string) *exec.Cmd {
	binary, err := sandboxtest.Binary()
	if err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(ctx, binary, args...)
}

func wantRefusal(t *testing.T, want string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := command(ctx, t, args...)
	out, _ := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code != 2 || !strings.Contains(string(out), want) {
		t.Errorf("berth-sandbox %q: exit %d, %q; want exit 2, %q", args, code, out, want)
	}
}

func serverURL(t *testing.T, s *sandboxtest.Sandbox) *url.URL {
	server, err := url.Parse(s.Config.Host)
	if err != nil {
		t.Fatal(err)
	}
	return server
}
