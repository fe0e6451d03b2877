// Package spare starts the guest of a "paddock run" before the program has done
// anything else, so that the two processes get ready side by side. Go initialises a
// package as soon as its imports are done, which is why this one does without os.
package spare

import "github.com/paddock/paddock/internal/backend/native/clone"

// Guests yields the guest if one has started, and is then closed. It is nil if none
// was tried.
var Guests chan clone.Guest
