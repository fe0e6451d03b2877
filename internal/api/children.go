package api

// The methods on child sandboxes.
const (
	// ChildStart takes a ChildParams, and returns a ChildStarted. The child lasts until the
	// client closes its half of the connection. A ChildEnded follows once it has ended.
	ChildStart = "children.start"
	// ChildApply takes a ChildName, and returns a ChildApplied.
	ChildApply = "children.apply"
	// ModelCredentials is called on a child. It takes a CredentialsParams.
	ModelCredentials = "model.credentials"
)

// The workspaces of a child.
const (
	WorkspaceShared = "shared"
	WorkspaceGit    = "git"
)

// ChildParams describes a child.
type ChildParams struct {
	// Name is a new sandbox's, or that of a child which has ended.
	Name      string `json:"name"`
	Workspace string `json:"workspace,omitempty"`
	// URL is the model's base URL, or "" for none.
	URL string `json:"url,omitempty"`
	CredentialsParams
	// Read and Programs are absolute paths that are shown read-only. The start fails if
	// commands could change one of Programs.
	Read     []string `json:"read,omitempty"`
	Programs []string `json:"programs,omitempty"`
}

// CredentialsParams holds the secrets that go to a child's model, by any names. They are never written down.
type CredentialsParams struct {
	Credentials map[string]Credential `json:"credentials,omitempty"`
}

// Credential is one secret.
type Credential struct {
	Value string `json:"value"`
	// Prefix starts the placeholder, for a client that looks into its key. It counts only at the start.
	Prefix string `json:"prefix,omitempty"`
}

// ChildStarted describes a child that runs.
type ChildStarted struct {
	Name   string `json:"name"`
	Socket string `json:"socket"`
	// Binary is the paddock that runs it, and so one that can attach to it.
	Binary string `json:"binary"`
	// Dir is a directory inside that only this child has.
	Dir          string            `json:"dir"`
	Placeholders map[string]string `json:"placeholders"`
	// Image is set if the root is one.
	Image string   `json:"image,omitempty"`
	Notes []string `json:"notes"`
}

// ChildEnded says why a child has ended, and whether it has left work that is not applied.
type ChildEnded struct {
	Ended string `json:"ended"`
	Kept  bool   `json:"kept"`
}

// ChildName names a child, or a child's child.
type ChildName struct {
	Name string `json:"name"`
}

// ChildApplied lists what an apply has written.
type ChildApplied struct {
	Files []AppliedFile `json:"files"`
	// Notes tell of work that only the child still has.
	Notes []string `json:"notes"`
}

// AppliedFile is a path from the repository's top that was added, modified or deleted.
type AppliedFile struct {
	Path   string `json:"path"`
	Status string `json:"status"`
}
