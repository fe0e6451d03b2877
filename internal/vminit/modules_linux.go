package vminit

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func loadModules() error {
	entries, err := os.ReadDir(ModuleDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, optional := strings.CutSuffix(entry.Name(), OptionalSuffix)
		if err := loadModule(ModuleDir + "/" + entry.Name()); err != nil {
			err = fmt.Errorf("load the module %s: %w", strings.TrimLeft(name, "0123456789-"), err)
			if !optional {
				return err
			}
			fmt.Fprintln(os.Stderr, "paddock:", err)
		}
	}
	return nil
}

func loadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.FinitModule(int(file.Fd()), "", 0); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}
