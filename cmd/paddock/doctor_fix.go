package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/doctor"
	"github.com/paddock/paddock/internal/terminal"
)

// repair offers the AppArmor profile. Once that is installed it does not return:
// a profile applies from a program's next start, so the doctor starts again.
func (o doctorOptions) repair(report doctor.Report, binary string) error {
	// Root is not restricted, but runs this for the users who are.
	setting, _ := os.ReadFile(native.AppArmorSetting) // a setting that is missing restricts nothing
	forOthers := os.Geteuid() == 0 && strings.TrimSpace(string(setting)) == "1"
	if !report.NeedsProfile && !forOthers {
		say("no AppArmor profile is needed, and --fix changes nothing else")
		return nil
	}
	out, again := os.Stdout, []string{binary, "doctor"}
	if o.json {
		out, again = os.Stderr, append(again, "--json")
	}
	installed, err := o.offer(doctor.NewProfile(binary), os.Stdin, out)
	if !installed {
		return err
	}
	err = syscall.Exec(binary, again, os.Environ())
	return fmt.Errorf("the profile is installed, but cannot be tried: %w\nrun paddock doctor again", err)
}

// offer shows a profile, and installs it if the user agrees.
func (o doctorOptions) offer(profile doctor.Profile, in *os.File, out io.Writer) (installed bool, err error) {
	if _, err := fmt.Fprintln(out, profile); err != nil {
		return false, err
	}
	if warning := profile.Warning(); warning != "" {
		say(warning)
	}
	if !o.yes && !agrees(in, "install this profile as "+profile.Path()+", and load it?") {
		say("the profile was not installed\nto install it, run paddock doctor --fix --yes")
		return false, nil
	}
	if err := profile.Install(); err != nil {
		return false, err
	}
	say("installed and loaded " + profile.Path())
	return true, nil
}

// agrees takes an answer only from a terminal: piped input is not consent.
func agrees(in *os.File, question string) bool {
	if !terminal.Is(in) {
		return false
	}
	fmt.Fprint(os.Stderr, prefix, question, " [y/N] ")
	answer, err := bufio.NewReader(in).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return err == nil && (answer == "y" || answer == "yes")
}
