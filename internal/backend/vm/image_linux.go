package vm

import "errors"

// addImage runs when the policy names an image, before the machine starts. It may add
// disks, modules, variables and clean-ups to m, and change m.plan and m.boot.
func (m *machine) addImage() error {
	return errors.New("this program cannot run an image in a VM\nuse --backend container")
}
