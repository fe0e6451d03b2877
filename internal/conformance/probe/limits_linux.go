package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

func init() {
	actions["hog"] = hog
	actions["spin"] = spin
}

// hog takes so many MiB.
func hog(args []string) error {
	size, err := strconv.Atoi(args[0])
	memory, mapErr := syscall.Mmap(-1, 0, size<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	if err = errors.Join(err, mapErr); err != nil {
		return err
	}
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println("took it all")
	return nil
}

// spin uses so much of a CPU's time.
func spin(args []string) error {
	want, err := time.ParseDuration(args[0])
	for usage := new(syscall.Rusage); err == nil && time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) < want; {
		err = syscall.Getrusage(syscall.RUSAGE_SELF, usage)
	}
	return err
}
