package main

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/cli"
)

// exit ends the program with a status of its own. Its cause may be nil.
type exit struct {
	status int
	cause  error
}

func (e exit) Error() string { return fmt.Sprintf("exit status %d", e.status) }

// statusOf says what has gone wrong, and returns the status to exit with.
func statusOf(err error) int {
	end, chosen := errors.AsType[exit](err)
	if !chosen {
		end = exit{1, err}
	}
	if end.cause != nil {
		say(cli.Failure(end.cause))
	}
	return end.status
}
