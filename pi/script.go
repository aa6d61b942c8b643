package pi

// This file puts the modules of the host on disk, where Pi can load them.

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-graph/pigraph/engine"
)

//go:embed host/*.mjs
var hostFiles embed.FS

// writeScripts writes the host's modules, and returns their folder. Pi caches their compiled
// form by path, so they are kept in the user's cache if there is one, and else until remove is called.
func writeScripts() (dir string, remove func(), err error) {
	modules := map[string][]byte{}
	hash := sha256.New()
	names, _ := fs.Glob(hostFiles, "host/*") // embedded files can always be read
	for _, name := range names {
		text, _ := hostFiles.ReadFile(name)
		// Pi's loader has Node try each ".mjs" file first, which fails on the import of Pi and doubles the time.
		text = bytes.ReplaceAll(text, []byte(`.mjs"`), []byte(`.js"`))
		modules[strings.TrimSuffix(filepath.Base(name), ".mjs")+".js"] = text
		fmt.Fprintf(hash, "%s %d %s", name, len(text), text)
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dir := filepath.Join(cache, "pi-graph", fmt.Sprintf("host-%.8x", hash.Sum(nil)))
		if install(dir, modules) == nil {
			return dir, func() {}, nil
		}
	}
	dir, err = os.MkdirTemp("", "pi-graph-")
	if err == nil {
		err = install(dir, modules)
	}
	if err != nil {
		os.RemoveAll(dir)
		return "", nil, engine.Failf(CodePiUnusable, "cannot write the script that Pi is to load: %v", err)
	}
	return dir, func() { os.RemoveAll(dir) }, nil
}

// install writes those files that dir lacks, or holds with other content.
func install(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if old, _ := os.ReadFile(path); bytes.Equal(old, text) {
			continue
		}
		if err := replace(path, text); err != nil {
			return err
		}
	}
	return nil
}

// replace writes a file so that no reader sees a part of it.
func replace(path string, text []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
