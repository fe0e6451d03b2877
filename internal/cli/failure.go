package cli

import (
	"regexp"
	"strings"
)

// noRoom goes by the text, because the cause may come from git or from another process.
var noRoom = regexp.MustCompile(`(?i)no space left on device|dis[ck] quota exceeded|out of diskspace|database or disk is full`)

// Failure words the error that ends a program. Any write can meet a full disk, so
// its next step is added here, unless the error has one already.
func Failure(err error) string {
	message := err.Error()
	if noRoom.MatchString(message[strings.LastIndexByte(message, '\n')+1:]) {
		return message + "\nmake room on that disk, and run it again"
	}
	return message
}
