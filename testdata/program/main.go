// Program runs its arguments in a sandbox, as a user of the package would.
package main

import (
	"context"
	"log"
	"os"

	"github.com/paddock/paddock"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Profiles: []string{"sealed"}})
	if err != nil {
		return err
	}
	box, err := paddock.Start(ctx, policy)
	if err != nil {
		return err
	}
	defer box.Close()
	cmd := box.Command(ctx, os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
