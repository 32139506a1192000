package configfile

import (
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"
)

// A notifier hints that a file may have changed. It watches directories, because editors and
// Kubernetes replace the file, and a watch on it would stay with the old one.
type notifier struct {
	path    string
	watcher *fsnotify.Watcher
	hints   chan struct{}
}

func newNotifier(path string) (*notifier, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	return &notifier{path: path, watcher: watcher, hints: make(chan struct{}, 1)}, nil
}

// run turns any number of events into one hint, until the watcher is closed. Names are not
// compared, since the event for a ConfigMap is about "..data".
func (n *notifier) run() {
	for open := true; open; {
		select {
		case _, open = <-n.watcher.Events:
		case _, open = <-n.watcher.Errors: // events may have been lost
		}
		select {
		case n.hints <- struct{}{}:
		default:
		}
	}
}

// follow watches the directory of the path, and that of the file to which it now leads. Polling
// covers one that is missing or cannot be watched.
func (n *notifier) follow() {
	var dirs []string
	if dir, err := filepath.EvalSymlinks(filepath.Dir(n.path)); err == nil {
		dirs = append(dirs, dir)
	}
	if target, err := filepath.EvalSymlinks(n.path); err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	for _, dir := range n.watcher.WatchList() {
		if !slices.Contains(dirs, dir) {
			_ = n.watcher.Remove(dir)
		}
	}
	for _, dir := range dirs {
		_ = n.watcher.Add(dir)
	}
}
