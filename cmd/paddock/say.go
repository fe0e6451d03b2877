package main

import (
	"os"
	"strings"

	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

const prefix = "paddock: "

// say prints one message on standard error. Later lines are indented, so text
// from inside can neither act on the terminal nor pass for another message.
func say(message string) {
	var out strings.Builder
	lead := prefix
	for line := range strings.SplitSeq(strings.TrimRight(message, "\n"), "\n") {
		out.WriteString(lead + text.Escape(line) + "\n")
		lead = strings.Repeat(" ", len(prefix))
	}
	terminal.Print(os.Stderr, out.String())
}
