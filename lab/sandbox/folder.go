package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// The layout of a folder. Every later release must be able to reopen it.
//
// Paths are relative to the folder, which is the working directory: a socket's
// path may have only about a hundred bytes, and the folder's may be longer.
const (
	stateFile      = "sandbox.json"
	lockFile       = "sandbox.lock"
	kubeconfigFile = "kubeconfig"

	privateDir = "private" // only the user may enter, which is all that guards etcd's socket
	logFile    = privateDir + "/sandbox.log"
	etcdDir    = privateDir + "/etcd"
	etcdSocket = privateDir + "/etcd.sock"

	stateVersion = "berth/v1"
	stateKind    = "Sandbox"
)

// state is what a folder remembers outside etcd.
type state struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Port       int    `json:"port,omitempty"`
	Nodes      *int   `json:"nodes,omitempty"`   // how many numbered nodes have been created; nil before the first start got that far
	Storage    bool   `json:"storage,omitempty"` // whether it has been offered the default StorageClass
}

// A folder is the sandbox's home, held by this process alone.
type folder struct {
	path  string
	lock  *fileutil.LockedFile
	state state
}

// enterFolder creates or reopens a folder, locks it, and makes it the working
// directory.
func enterFolder(path string) (*folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path}
	if err := f.enter(); err != nil {
		return nil, fmt.Errorf("folder %q: %w", path, err)
	}
	return f, nil
}

func (f *folder) enter() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if err := os.Chdir(f.path); err != nil {
		return err
	}
	if err := refuseForeignFiles(); err != nil {
		return err
	}
	// The system drops the lock with the process, so a crash leaves none behind.
	lock, err := fileutil.TryLockFile(lockFile, os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return errors.New("in use by another berth-sandbox; stop that one, or choose another --dir")
	} else if err != nil {
		return err
	}
	f.lock = lock
	if err := f.load(); err != nil {
		return err
	}
	if err := os.MkdirAll(privateDir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(privateDir, 0o700); err != nil { // a copied folder may have lost its modes
		return err
	}
	return removeKubeconfig()
}

// refuseForeignFiles protects a folder such as ~/.kube from being overwritten.
func refuseForeignFiles() error {
	if fileutil.Exist(stateFile) {
		return nil
	}
	for _, name := range []string{kubeconfigFile, privateDir} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("it holds a %q that no sandbox made; choose another --dir", name)
		}
	}
	return nil
}

func (f *folder) load() error {
	data, err := os.ReadFile(stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		f.state = state{APIVersion: stateVersion, Kind: stateKind}
		return f.save()
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &f.state); err != nil {
		return fmt.Errorf("reading %s: %w", stateFile, err)
	}
	if f.state.Kind != stateKind {
		return fmt.Errorf("its %s does not describe a sandbox; choose another --dir", stateFile)
	}
	if f.state.APIVersion != stateVersion {
		return fmt.Errorf("it has format %q, and this release reads %q; use a newer berth-sandbox", f.state.APIVersion, stateVersion)
	}
	return nil
}

func (f *folder) save() error {
	data, err := json.MarshalIndent(f.state, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(stateFile, append(data, '\n'))
}

// listen opens the API server's port on loopback: the same as last time, so that
// clients can reconnect, unless something else has taken it.
func (f *folder) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(f.state.Port)))
	if err != nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("opening a port for the API server: %w", err)
	}
	f.state.Port = listener.Addr().(*net.TCPAddr).Port
	return listener, f.save()
}

func (f *folder) abs(name string) string { return filepath.Join(f.path, name) }

func (f *folder) leave() error { return errors.Join(removeKubeconfig(), f.lock.Close()) }

// removeKubeconfig keeps the file's existence a sign that the cluster is ready.
func removeKubeconfig() error {
	if err := os.Remove(kubeconfigFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writePrivate replaces a file in one step, with one that only the user can read.
func writePrivate(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}
