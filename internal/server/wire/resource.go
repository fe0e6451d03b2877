package wire

import "time"

// The types of a session's resources.
const (
	FileResource       = "file"
	RepositoryResource = "github_repository"
)

// Resource is a file or a repository that a session has been given.
type Resource struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	MountPath string    `json:"mount_path"`
	FileID    string    `json:"file_id,omitempty"`
	URL       string    `json:"url,omitempty"`
	Checkout  *Checkout `json:"checkout,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Checkout is a branch, which has a name, or a commit, which has a SHA.
type Checkout struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"`
	SHA  string `json:"sha,omitempty"`
}

// FileResourceParams gives a session a file.
type FileResourceParams struct {
	Type      string `json:"type"`
	FileID    string `json:"file_id"`
	MountPath string `json:"mount_path"`
}

// RepositoryResourceParams gives a session a repository.
type RepositoryResourceParams struct {
	Type      string    `json:"type"`
	URL       string    `json:"url"`
	MountPath string    `json:"mount_path"`
	Checkout  *Checkout `json:"checkout"`
	Token     string    `json:"authorization_token"`
}

// ResourceUpdate replaces a repository's token.
type ResourceUpdate struct {
	Token string `json:"authorization_token"`
}
