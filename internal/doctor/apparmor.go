package doctor

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/text"
)

// Profile is an AppArmor profile that lets one binary use user namespaces.
type Profile struct {
	// Binary is the real path of the program.
	Binary string
	// Dir is where profiles are kept.
	Dir string
	// Tools are the directories in which to find the programs that install it.
	Tools []string
	// Sudo is whether those programs are run through sudo.
	Sudo bool
}

// NewProfile returns the profile for a binary on this machine.
func NewProfile(binary string) Profile {
	return Profile{
		Binary: binary, Dir: "/etc/apparmor.d", Sudo: os.Geteuid() != 0,
		// Not PATH, which may lead into a workspace that a sandbox has written.
		Tools: []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"},
	}
}

// name differs between binaries, so that one's profile does not replace another's.
func (p Profile) name() string {
	sum := sha256.Sum256([]byte(p.Binary))
	return fmt.Sprintf("paddock-%x", sum[:4])
}

// Path is where the profile is installed.
func (p Profile) Path() string { return filepath.Join(p.Dir, p.name()) }

// String is the profile's text.
func (p Profile) String() string {
	return fmt.Sprintf(`# Lets Paddock use user namespaces. Written by paddock doctor --fix.
abi <abi/4.0>,

profile %s %s flags=(unconfined) {
  userns,
}
`, p.name(), quote(p.Binary))
}

// quote makes a pattern that matches only the path. AppArmor reads wildcards and
// variables even inside quotes, but takes an octal escape as the byte itself.
func quote(path string) string {
	var out strings.Builder
	for _, b := range []byte(path) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("/._- ", b) >= 0 {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return `"` + out.String() + `"`
}

// Warning says so if an ordinary user can put another program at the binary's
// path, which would then have the profile's permission. Otherwise it is "".
func (p Profile) Warning() string {
	for path := p.Binary; ; path = filepath.Dir(path) {
		if replaceable(path) {
			return fmt.Sprintf("%s can be changed without root, so any program put at %s could use user namespaces\n"+
				"to avoid that, run sudo install %s /usr/local/bin/paddock, and run doctor --fix with that copy",
				text.Escape(path), text.Escape(p.Binary), text.Shell(p.Binary))
		}
		if path == filepath.Dir(path) {
			return ""
		}
	}
}

// replaceable asks about the owner too, who can change the mode, and because
// root may be running the doctor for someone else.
func replaceable(path string) bool {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return true
	}
	return stat.Uid != 0 || stat.Mode&0o002 != 0 || os.Geteuid() != 0 && unix.Access(path, unix.W_OK) == nil
}

// Install saves the profile and loads it. One that does not load is removed,
// because it would fail again at every boot.
func (p Profile) Install() error {
	byHand := fmt.Sprintf("save the profile as %s, and run sudo apparmor_parser --replace %[1]s", text.Shell(p.Path()))
	// Through a pipe, so that nothing can change it after the user has agreed.
	if err := p.run(p.String(), "install", "-m", "0644", "/dev/stdin", p.Path()); err != nil {
		return fmt.Errorf("cannot save the profile: %w\n%s", err, byHand)
	}
	err := p.run("", "apparmor_parser", "--replace", p.Path())
	if err == nil {
		return nil
	}
	if p.run("", "rm", "-f", p.Path()) != nil {
		return fmt.Errorf("cannot load the profile: %w\nremove it with sudo rm %s", err, text.Shell(p.Path()))
	}
	return fmt.Errorf("cannot load the profile: %w\nit needs AppArmor 4: install that, and run paddock doctor --fix again", err)
}

func (p Profile) run(input, program string, args ...string) error {
	path, err := p.find(program)
	if err == nil && p.Sudo {
		args = append([]string{"--", path}, args...)
		path, err = p.find("sudo")
	}
	if err != nil {
		return err
	}
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(input)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, text.Escape(strings.TrimSpace(string(said))))
	}
	return nil
}

func (p Profile) find(program string) (string, error) {
	for _, dir := range p.Tools {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", program)
}
