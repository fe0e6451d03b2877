package paddock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/paddock/paddock"
)

func Example() {
	ctx := context.Background()
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if err := policy.Set("network.allow", "proxy.golang.org"); err != nil {
		log.Fatal(err)
	}
	box, err := paddock.Start(ctx, policy)
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	// /tmp is the sandbox's own, and lasts from one command to the next.
	_ = box.Command(ctx, "sh", "-c", "echo hello > /tmp/greeting").Run()
	out, err := box.Command(ctx, "cat", "/tmp/greeting").Output()
	fmt.Printf("%q %v\n", out, err)
	// Output: "hello\n" <nil>
}

func ExampleSandbox_Command() {
	ctx := context.Background()
	box := startExample(ctx)
	defer box.Close()

	cmd := box.Command(ctx, "sh", "-c", `tr a-z A-Z; exit "$STATUS"`)
	cmd.Env = []string{"STATUS=3"}
	cmd.Stdin, cmd.Stdout = strings.NewReader("quiet\n"), os.Stdout
	if exit, ok := errors.AsType[*paddock.ExitError](cmd.Run()); ok {
		fmt.Println("status", exit.Status)
	}
	// Output:
	// QUIET
	// status 3
}

func ExampleSandbox_OnQuestion() {
	ctx := context.Background()
	box := startExample(ctx)
	defer box.Close()

	err := box.OnQuestion(ctx, func(_ context.Context, q paddock.Question) paddock.Answer {
		if q.Host == "registry.npmjs.org" {
			return paddock.AllowForSandbox
		}
		return paddock.Deny
	})
	if err != nil {
		fmt.Println(err)
	}
	_ = box.Command(ctx, "git", "ls-remote", "git://tracker.test/x").Run()
	denials, _ := box.Denials(ctx)
	for _, denial := range denials {
		fmt.Println(denial.Target, "-", denial.Reason)
	}
	// Output: tracker.test:9418 - no rule allows it, and the answer from a Go program was "deny"
}

func startExample(ctx context.Context) *paddock.Sandbox {
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	box, err := paddock.Start(ctx, policy)
	if err != nil {
		log.Fatal(err)
	}
	return box
}
