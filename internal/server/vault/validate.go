package vault

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Validate tries an OAuth credential at its server, and renews it if that answers 401.
func (k *Keeper) Validate(ctx context.Context, workspace, vaultID, id string) (*wire.CredentialValidation, error) {
	var r *Record
	var s secrets
	err := k.DB.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		if _, err = Find(tx, vaultID, id); err == nil {
			r, s, err = k.load(tx, id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	auth := r.Credential.Auth
	if auth.Type != wire.MCPOAuth {
		return nil, wire.Invalid("credential_id: only an mcp_oauth credential can be validated, and this is %s", auth.Type)
	}
	if _, busy := k.validating.LoadOrStore(workspace, true); busy {
		return nil, wire.TooMany(time.Second, "another credential of this workspace is being validated")
	}
	defer k.validating.Delete(workspace)
	v := &wire.CredentialValidation{Type: "vault_credential_validation", CredentialID: id, VaultID: vaultID, HasRefreshToken: auth.Refresh != nil}
	v.MCPProbe = mcpclient.Probe(ctx, k.Route(workspace), auth.MCPServerURL, s.Value)
	if v.MCPProbe != nil && statusOf(v.MCPProbe.HTTPResponse) == http.StatusUnauthorized {
		v.Refresh = &wire.RefreshOutcome{Status: "no_refresh_token"}
	}
	if v.Refresh != nil && auth.Refresh != nil {
		token, err := k.renew(ctx, workspace, id, s.Value)
		if failure, ok := errors.AsType[*refreshError](err); ok {
			v.Refresh = &failure.outcome
		} else if err != nil {
			return nil, err
		} else {
			v.Refresh.Status, v.MCPProbe = "succeeded", mcpclient.Probe(ctx, k.Route(workspace), auth.MCPServerURL, token)
		}
	}
	v.Status, v.ValidatedAt = verdict(v), wire.Now()
	return v, nil
}

// verdict is unknown for a failure that may pass.
func verdict(v *wire.CredentialValidation) string {
	if v.MCPProbe == nil {
		return "valid"
	}
	status := statusOf(v.MCPProbe.HTTPResponse)
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	if v.Refresh != nil && (v.Refresh.Status == "failed" || v.Refresh.Status == "connect_error") {
		status = statusOf(v.Refresh.HTTPResponse)
		refused = status/100 == 4 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	}
	if refused {
		return "invalid"
	}
	return "unknown"
}

func statusOf(response *wire.HTTPResponse) int {
	if response == nil {
		return 0
	}
	return response.StatusCode
}
