// Package discover finds the graph files of a user and of a project, and keeps
// the record of which projects a person has agreed to take graphs from.
package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Scope says where a graph comes from, or where to look for one.
type Scope string

// The scopes. The empty one stands for Both.
const (
	User    Scope = "user"
	Project Scope = "project"
	Both    Scope = "both"
)

// ParseScope reads a scope as a person writes it.
func ParseScope(text string) (Scope, error) {
	if s := Scope(text); s == User || s == Project || s == Both {
		return s, nil
	}
	return "", fmt.Errorf("scope %q: want user, project or both", text)
}

// A Site is where graphs are looked for. Both paths are absolute.
type Site struct {
	AgentDir string // Pi's agent directory
	Dir      string // the working directory
}

// WithDefaults returns the site with absolute paths. One that is empty becomes this process's.
func (s Site) WithDefaults() (Site, error) {
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return Site{}, fmt.Errorf("find the working directory: %w", err)
	}
	agent := cmp.Or(s.AgentDir, os.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent")
	if agent == "~" || strings.HasPrefix(agent, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return Site{}, fmt.Errorf("find Pi's agent directory: %w; set PI_CODING_AGENT_DIR", err)
		}
		agent = home + agent[1:]
	}
	agent, err = filepath.Abs(agent)
	return Site{AgentDir: agent, Dir: dir}, err
}

// Abs resolves a path against the working directory.
func (s Site) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Dir, path)
}

// A Folder is a place that holds graph files.
type Folder struct {
	Scope Scope
	Path  string
}

// UserFolder returns the folder of the user's own graphs, which need not exist.
func (s Site) UserFolder() Folder { return Folder{User, filepath.Join(s.AgentDir, "graphs")} }

// ProjectFolder returns the folder of a project's graphs.
func ProjectFolder(project string) Folder {
	return Folder{Project, filepath.Join(project, ".pi", "graphs")}
}

// UserAgents returns the folder of the user's named agents, which need not exist.
func (s Site) UserAgents() string { return filepath.Join(s.AgentDir, "agents") }

// ProjectAgents returns the folder of a project's named agents.
func ProjectAgents(project string) string { return filepath.Join(project, ".pi", "agents") }

// Project returns the nearest directory that has a .pi/graphs, or "".
func (s Site) Project() string { return s.nearestWith("graphs") }

// ProjectWithAgents returns the nearest directory that has a .pi/agents, or "".
func (s Site) ProjectWithAgents() string { return s.nearestWith("agents") }

// nearestWith returns the nearest directory whose .pi has a folder that is not the user's of that name, or "".
func (s Site) nearestWith(folder string) string {
	user, _ := os.Stat(filepath.Join(s.AgentDir, folder))
	for dir := range upwards(s.Dir) {
		info, err := os.Stat(filepath.Join(dir, ".pi", folder))
		if err == nil && info.IsDir() && !os.SameFile(info, user) {
			return dir
		}
	}
	return ""
}

// Folders returns the folders to search, the one that overrides first. If a
// project's was left out for lack of consent, withheld is that project.
func (s Site) Folders(scope Scope) (folders []Folder, withheld string, err error) {
	if project := s.Project(); project != "" && scope != User {
		trust, err := s.Trust(project)
		switch {
		case err != nil:
			return nil, "", err
		case trust.Decision == Yes:
			folders = append(folders, ProjectFolder(project))
		default:
			withheld = project
		}
	}
	if scope != Project {
		folders = append(folders, s.UserFolder())
	}
	return folders, withheld, nil
}

// Files returns the paths of the folder's graph files, in order of name.
func (f Folder) Files() ([]string, error) {
	entries, err := os.ReadDir(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []string
	for _, e := range entries {
		name := strings.ToLower(e.Name())
		// Editors and macOS leave hidden companions, such as ._a.json, beside a file.
		hidden := name[0] == '.'
		helper := name[0] == '_' || strings.HasSuffix(name, "_test.star") || strings.HasSuffix(name, ".replies.json")
		if IsGraphFile(name) && !hidden && !helper && !e.IsDir() {
			files = append(files, filepath.Join(f.Path, e.Name()))
		}
	}
	return files, err
}

// IsGraphFile reports whether a path is spelt like that of a graph.
func IsGraphFile(path string) bool {
	return IsStarlark(path) || strings.EqualFold(filepath.Ext(path), ".json")
}

// IsStarlark reports whether a graph's file is Starlark, and not JSON.
func IsStarlark(path string) bool { return strings.EqualFold(filepath.Ext(path), ".star") }

// Stem returns a file's name without its folder and extension.
func Stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// upwards yields dir and then each directory above it.
func upwards(dir string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for yield(dir) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
	}
}
