package wire

import "time"

// File describes an upload, or an output of a session.
type File struct {
	ID           string     `json:"id"`
	Type         string     `json:"type"`
	Filename     string     `json:"filename"`
	MimeType     string     `json:"mime_type"`
	SizeBytes    int64      `json:"size_bytes"`
	Downloadable bool       `json:"downloadable"`
	Scope        *FileScope `json:"scope"`
	CreatedAt    time.Time  `json:"created_at"`
	ExpiresAt    *time.Time `json:"expires_at"`
}

// FileScope is the session that has made a file.
type FileScope struct {
	ID   string `json:"id"`
	Type string `json:"type"`
}

// FilePage serves both the SDKs that page by next_page and those that page by ID.
type FilePage struct {
	Page[File]
	HasMore bool    `json:"has_more"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
}

// FileUpload describes the form of an upload.
type FileUpload struct {
	File             []byte `json:"file"`
	ExpiresInSeconds int    `json:"expires_in_seconds"`
}
