package registry

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
)

// A lasting sandbox has no terminal. What it has to tell the user waits in a file
// for the next command that they run on it. The audit log has the same.

const maxNotices = 64 << 10

func (e Entry) withNotices(flag int, use func(*os.File)) {
	file, err := hostpath.Lock(filepath.Join(e.Dir, "notices"), os.O_RDWR|os.O_APPEND|flag, syscall.LOCK_EX)
	if err != nil {
		return
	}
	defer file.Close()
	use(file)
}

// AddNotice leaves a message for the user.
func (e Entry) AddNotice(message string) {
	e.withNotices(os.O_CREATE, func(file *os.File) {
		if info, err := file.Stat(); err == nil && info.Size() < maxNotices {
			_, _ = file.WriteString(message + "\x00")
		}
	})
}

// TakeNotices returns the messages that have been left, once.
func (e Entry) TakeNotices() (messages []string) {
	e.withNotices(0, func(file *os.File) {
		data, _ := io.ReadAll(file)
		messages = strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
		_ = file.Truncate(0) // or else they are shown again
	})
	return messages
}
