package native

import "errors"

// AppArmorSetting holds 1 where an ordinary user's program needs a profile to
// use a user namespace.
const AppArmorSetting = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

// ErrAppArmor marks a failure that an AppArmor profile for the binary cures.
var ErrAppArmor = errors.New("AppArmor restricts user namespaces here, as on Ubuntu 24.04")
