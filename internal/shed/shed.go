// Package shed lets go of the pages of the program that only its start has needed.
package shed

import "time"

// settled is long enough that a short run never pays for it.
const settled = 250 * time.Millisecond

// Soon sheds once the start is over. The kernel maps the neighbours of every page
// that is touched, so by then most of the binary counts against the process. What is
// needed again comes back from the page cache.
func Soon() { time.AfterFunc(settled, now) }
