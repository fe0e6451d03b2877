package box

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestAMountPathThatAPodCannotHaveIsRefused(t *testing.T) {
	w, _ := inPods(t)
	file := w.begin("").upload("given")
	add := func(params string) error {
		return w.config.DB.Write(t.Context(), "ours", func(tx *store.Tx) error {
			_, err := w.AddResources(tx, "other", []json.RawMessage{json.RawMessage(params)})
			return err
		})
	}
	outside := fileAt(file, "/workspace/10:30.log")
	for _, params := range []string{outside, `{"type":"github_repository","url":"https://git.test/a/b","mount_path":"a:b"}`} {
		refusal, _ := errors.AsType[*wire.Error](add(params))
		if refusal == nil || refusal.Status != http.StatusBadRequest {
			t.Fatalf("%s: got %v", params, refusal)
		}
		wantText(t, params, refusal.Error(), "resources[0].mount_path", "colon")
	}
	spec, _ := w.session(fileAt(file, "10:30.log"))
	w.open(spec).want("cat "+uploadsPath+"/10:30.log", "given", "!error")
	w.Manager.config.InPod = nil
	must(t, add(outside))
}
