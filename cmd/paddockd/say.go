package main

import (
	"os"

	"github.com/paddock/paddock/internal/text"
)

const prefix = "paddockd: "

// say prints one message on standard error.
func say(message string) {
	_, _ = os.Stderr.WriteString(text.Message(prefix, message)) // there is nowhere else to say it
}
