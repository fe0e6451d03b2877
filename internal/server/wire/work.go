package wire

import "time"

const (
	// SelfHosted is the type of an environment whose sessions' built-in tools are run by a worker.
	SelfHosted = "self_hosted"
	// UserToolResult is the event that ends such a call.
	UserToolResult = "user.tool_result"
	// RoleWorker is that of a key which can only serve one such environment.
	RoleWorker = "worker"
	// NoHeartbeat is what a lease's first heartbeat expects.
	NoHeartbeat = "NO_HEARTBEAT"
)

// The states of a Work.
const (
	WorkQueued   = "queued"
	WorkStarting = "starting"
	WorkActive   = "active"
	WorkStopping = "stopping"
	WorkStopped  = "stopped"
)

// Work asks a worker to serve a session. Its JSON is a stored format.
type Work struct {
	ID            string   `json:"id"`
	Type          string   `json:"type"`
	EnvironmentID string   `json:"environment_id"`
	Data          WorkData `json:"data"`
	State         string   `json:"state"`
	Metadata      Metadata `json:"metadata"`
	// Secret is only in the answer to a poll.
	Secret            *string    `json:"secret"`
	CreatedAt         time.Time  `json:"created_at"`
	AcknowledgedAt    *time.Time `json:"acknowledged_at"`
	StartedAt         *time.Time `json:"started_at"`
	LatestHeartbeatAt *time.Time `json:"latest_heartbeat_at"`
	StopRequestedAt   *time.Time `json:"stop_requested_at"`
	StoppedAt         *time.Time `json:"stopped_at"`
}

// WorkData names a session.
type WorkData struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// WorkSecret is what a Work's Secret holds, as JSON in URL-safe base64.
type WorkSecret struct {
	SessionsToken string `json:"sessions_token"`
}

// WorkHeartbeat answers a heartbeat.
type WorkHeartbeat struct {
	Type          string `json:"type"`
	State         string `json:"state"`
	LastHeartbeat string `json:"last_heartbeat"`
	LeaseExtended bool   `json:"lease_extended"`
	TTLSeconds    int    `json:"ttl_seconds"`
}

// WorkStats describes an environment's queue.
type WorkStats struct {
	Type string `json:"type"`
	// Depth counts what no worker has been given, and Pending what one has yet to acknowledge.
	Depth          int        `json:"depth"`
	Pending        int        `json:"pending"`
	OldestQueuedAt *time.Time `json:"oldest_queued_at"`
	WorkersPolling int        `json:"workers_polling"`
}

// WorkUpdate changes a Work's metadata.
type WorkUpdate struct {
	Metadata MetadataPatch `json:"metadata"`
}

// WorkStop stops a Work: at once, or when its worker has finished.
type WorkStop struct {
	Force bool `json:"force"`
}
