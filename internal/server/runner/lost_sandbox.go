package runner

// tellIfLost tells the client and each thread's model, once, of a sandbox that has gone with changes to the session's files.
func (k *kit) tellIfLost() {
	const (
		message = "the session's sandbox was lost before its files could be fetched, so changes to them since the end of the last turn may be lost"
		text    = "[Your sandbox was lost before its files could be fetched, and is started anew. " +
			"What commands, edits and background jobs have changed in your files since the end of your last turn may be lost, whatever their " +
			"results above say. Their effects elsewhere remain. Look at the files before you go on.]"
	)
	k.box.TellLoss(func() {
		k.r.amend(k.ref, k.shared.fence, 0, func(s *session) { s.root().tellChangesLost(message, text) })
	})
}
