package main

import (
	"os"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const prefix = "paddockd: "

// say prints one message on standard error. Later lines are indented, so text
// from elsewhere can neither act on the terminal nor pass for another message.
func say(message string) {
	var out strings.Builder
	lead := prefix
	for line := range strings.SplitSeq(strings.TrimRight(message, "\n"), "\n") {
		out.WriteString(lead + text.Escape(line) + "\n")
		lead = strings.Repeat(" ", len(prefix))
	}
	_, _ = os.Stderr.WriteString(out.String()) // there is nowhere else to say it
}
