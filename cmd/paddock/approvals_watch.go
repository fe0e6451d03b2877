package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

const watchInterval = 150 * time.Millisecond

// watcher shows each question once. An answer carries the question's number, so
// it cannot land on one that came while it was being typed.
type watcher struct {
	sandboxes           registry.Registry
	asJSON, interactive bool
	shown               []approval.Question
}

func watchQuestions(asJSON bool) error {
	sandboxes, dirs, err := openRegistry()
	if err != nil {
		return err
	}
	presence, err := approval.Watch(dirs)
	if err != nil {
		return err
	}
	defer presence.Close()
	w := &watcher{sandboxes: sandboxes, asJSON: asJSON, interactive: !asJSON && terminal.Is(os.Stdin)}
	say("watching for questions\npress Ctrl-C to stop")

	lines := make(chan string)
	if w.interactive {
		go func() {
			defer close(lines)
			for input := bufio.NewScanner(os.Stdin); input.Scan(); {
				lines <- input.Text()
			}
		}()
	}
	for {
		if err := w.showNew(); err != nil {
			return err
		}
		select {
		case <-time.After(watchInterval):
		case line, open := <-lines:
			if !open {
				return nil
			}
			w.answer(strings.ToLower(strings.TrimSpace(line)))
		}
	}
}

func (w *watcher) showNew() error {
	all, err := questions(w.sandboxes)
	for _, q := range all {
		same := func(shown approval.Question) bool { return shown.ID == q.ID && shown.Asked.Equal(q.Asked) }
		if err != nil || q.State != approval.Waiting || slices.ContainsFunc(w.shown, same) {
			continue
		}
		w.shown = append(w.shown, q)
		if w.asJSON {
			err = json.NewEncoder(os.Stdout).Encode(q)
			continue
		}
		how := fmt.Sprintf("paddock approvals allow %s, or deny %[1]s", q.ID)
		if w.interactive {
			how = fmt.Sprintf("type o%d (once), s%[1]d (this sandbox), a%[1]d (always in this project) or d%[1]d (deny)\a", len(w.shown))
		}
		_, err = fmt.Printf("%s in %s wants to connect to %s\n  %s\n", q.Sandbox, text.Escape(q.Workspace), q.Target(), how)
	}
	return err
}

func (w *watcher) answer(line string) {
	for i, q := range w.shown {
		if answer, ok := approval.ParseCode(line, fmt.Sprint(i+1)); ok {
			if err := answerQuestion(w.sandboxes, q, answer); err != nil {
				say(err.Error())
			}
			return
		}
	}
	if line != "" {
		say(fmt.Sprintf("%q is not one of the codes\ntype a letter and the question's number, such as s1", line))
	}
}
