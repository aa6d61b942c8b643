// Package extension holds the Pi extension, and installs it.
//
// The extension is a shim in TypeScript: it starts "pi-graph bridge" for each
// command or tool call, and draws what that tells it to. This folder is also a
// Pi package, for "pi install".
package extension

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Files are the extension, as Pi loads it.
//
//go:embed package.json tools.json *.ts skills
var Files embed.FS

// record names the file that holds the path of the program, and marks a folder as ours.
const record = "installed-by"

// Dir returns where the extension is installed for a Pi agent directory.
func Dir(agentDir string) string { return filepath.Join(agentDir, "extensions", "pi-graph") }

// Install puts the extension in [Dir], to be served by the program at the given
// absolute path. It replaces an earlier installation, and nothing else.
func Install(agentDir, program string) error {
	dir := Dir(agentDir)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	// Pi passes over a hidden folder, so it never loads a part of the files.
	fresh, err := os.MkdirTemp(filepath.Dir(dir), ".pi-graph-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := os.CopyFS(fresh, Files); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(fresh, record), []byte(program), 0o600); err != nil {
		return err
	}
	if _, err := Remove(agentDir); err != nil {
		return err
	}
	return os.Rename(fresh, dir)
}

// Remove undoes [Install], and reports whether there was an installation. It
// refuses a folder that Install did not make.
func Remove(agentDir string) (removed bool, err error) {
	dir := Dir(agentDir)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if _, err := os.Stat(filepath.Join(dir, record)); errors.Is(err, fs.ErrNotExist) {
		const format = "%s was not made by this program; if it is the extension that this one replaces, delete it"
		return false, fmt.Errorf(format, dir)
	} else if err != nil {
		return false, err
	}
	return true, os.RemoveAll(dir)
}
