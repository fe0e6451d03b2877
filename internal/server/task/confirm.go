package task

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Asker returns a Task's Confirm that asks on a terminal. It shows the whole call, and only a yes allows.
func Asker(terminal *os.File) func(context.Context, wire.Event) (bool, error) {
	return func(ctx context.Context, call wire.Event) (bool, error) {
		defer context.AfterFunc(ctx, func() { _ = terminal.SetReadDeadline(time.Now()) })()
		err := dropTyped(terminal) // a yes that came before the question is not for this call
		if err == nil {
			_, err = terminal.WriteString(safeLines("? ", describe(call)) + "Allow this call? [y/N] ")
		}
		var line string
		if err == nil {
			line, err = bufio.NewReader(terminal).ReadString('\n')
		}
		if err != nil {
			_, _ = terminal.WriteString("\n") // it may have gone
			return false, fmt.Errorf("%w: the terminal gives no answer: %w", ErrUnfinished, err)
		}
		line = strings.ToLower(strings.TrimSpace(line))
		return line == "y" || line == "yes", nil
	}
}
