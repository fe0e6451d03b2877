package view

import (
	"context"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/guard"
)

// takeSteps works out the view, for Build and for Explain alike.
func (b *builder) takeSteps() error {
	if err := b.locateHome(); err != nil {
		return err
	}
	restricted := sync.OnceValue(func() []string {
		if b.uid != 0 {
			return nil
		}
		return notWorldReadable("/etc", b.keptDirs().State+"/v1/etc-listings", time.Now())
	})
	if b.uid == 0 && b.image == "" {
		go restricted()
		defer restricted() // so that no work outlives a failure
	}

	if b.Tenant != nil {
		return b.tenantSteps(restricted)
	}

	// live marks a step that reads a secret or starts something. A rehearsal takes
	// its stand-ins, which must hide and show the same files of the host's.
	live := func(step func() error, standIns ...func() error) func() error {
		if b.scratch == "" {
			return step
		}
		return func() error { return inOrder(standIns...) }
	}
	// Every writable area is known before anything else follows a link, because
	// a link in one of them is not to be trusted.
	return inOrder(
		b.addSystem, b.inherit, b.addWorkspace, b.addRepository, b.findExtras, b.addGrants, b.addHome, b.recallGuard,
		b.addToolchains, b.addHomeFiles, live(b.addTools), live(b.addSecrets, b.hideSecretFiles),
		b.addRestrictions, b.noteRulesOnImage, b.guardInputs, b.showPrivate,
		live(b.copyHomeFiles), live(b.addSockets), live(b.addSSH), live(b.addCertificates), b.replaceEtc,
		b.keepWithinParent, b.settleMounts, b.maskOuterEnvFiles, b.hideOwnDirs,
		func() error { return b.hideRestricted(restricted) },
		b.startGuard, b.addExtras, b.checkPrograms, b.unlockHome, live(b.watchTop), live(b.addGitConfig), live(b.buildEnv), live(b.placeSecrets),
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// recallGuard gives a rehearsal what the guard remembers of earlier runs.
func (b *builder) recallGuard() error {
	if b.scratch == "" || b.Private.Source != "" {
		return nil
	}
	return guard.Rehearse(b.dirs.Workspace(b.workspace), b.stateDir)
}

// hideSecretFiles opens the sources of secrets, which hides their files and reads nothing.
func (b *builder) hideSecretFiles() error {
	sources := &secretSources{b: b}
	for _, secret := range b.Policy.Secrets {
		if _, err := sources.open(context.Background(), secret); err != nil {
			return err
		}
	}
	return nil
}
