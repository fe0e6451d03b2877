package main

import (
	"os"

	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

const prefix = "paddock: "

// say prints one message on standard error.
func say(message string) { terminal.Print(os.Stderr, text.Message(prefix, message)) }
