package paddock_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func ExampleSandbox_WriteFile() {
	ctx := context.Background()
	box := startExample(ctx)
	defer box.Close()

	if err := box.WriteFile(ctx, "/tmp/task", []byte("#!/bin/sh\necho done > /tmp/result\n"), 0o755); err != nil {
		fmt.Println(err)
	}
	_ = box.Command(ctx, "/tmp/task").Run()
	result, err := box.ReadFile(ctx, "/tmp/result")
	fmt.Printf("%q %v\n", result, err)
	// Output: "done\n" <nil>
}

func TestFilesKeepEveryByteAndTheirMode(t *testing.T) {
	box, ctx := start(t), t.Context()
	content := strings.Repeat("\xef\xbb\xbf\x00\xff\r\n", 100_000)
	prints(t, box, "touch file; chmod 750 file; ln -s file link; mkfifo pipe", "")
	must(t, box.WriteFile(ctx, "link", []byte(content), 0o644))
	if got, err := box.ReadFile(ctx, "file"); err != nil || string(got) != content {
		t.Errorf("got %d bytes (%v)", len(got), err)
	}
	prints(t, box, "stat -c '%n %a %F' $(ls -A)", "file 750 regular file\nlink 777 symbolic link\npipe 644 fifo\n")
	for _, path := range []string{"pipe", ".", "/dev/zero"} {
		if _, err := box.ReadFile(ctx, path); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: %v", path, err)
		}
	}
	prints(t, box, "truncate -s 300M /tmp/large", "")
	if _, err := box.ReadFile(ctx, "/tmp/large"); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFilesFollowNoLinkOnTheHost(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, []byte("original"), 0o644))
	for _, c := range []struct {
		settings    []string
		read, write error
	}{
		{nil, fs.ErrNotExist, fs.ErrNotExist},
		{[]string{"files.read", secret}, nil, fs.ErrPermission},
		{[]string{"files.write", filepath.Dir(secret), "files.hide", secret}, fs.ErrPermission, fs.ErrPermission},
		{[]string{"files.write", filepath.Dir(secret)}, nil, nil},
	} {
		box := start(t, c.settings...)
		prints(t, box, "ln -s "+secret+" link", "")
		_, readErr := box.ReadFile(t.Context(), "link")
		writeErr := box.WriteFile(t.Context(), "link", []byte("changed"), 0o644)
		got, _ := os.ReadFile(secret)
		if !errors.Is(readErr, c.read) || !errors.Is(writeErr, c.write) || (string(got) == "changed") != (c.write == nil) {
			t.Errorf("with %q: %v, %v, and the file holds %q", c.settings, readErr, writeErr, got)
		}
	}
}
