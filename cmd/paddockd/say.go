package main

import (
	"os"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const prefix = "paddockd: "

// say prints one message on standard error.
func say(message string) {
	_, _ = os.Stderr.WriteString(text.Message(prefix, message)) // there is nowhere else to say it
}

// sayer puts the server's log among this command's messages.
type sayer struct{}

func (sayer) Write(line []byte) (int, error) {
	_, message, _ := strings.Cut(string(line), " msg=")
	say(message)
	return len(line), nil
}
