package image

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// login is what docker login or podman login has stored. The zero value is nobody.
type login struct{ name, password, refreshToken string }

// Format keeps the secrets out of any message.
func (login) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[login]")) }

type loginFile struct {
	Auths       map[string]struct{ Auth, Username, Password, IdentityToken string }
	CredHelpers map[string]string
	CredsStore  string
}

// loginFiles are in the order in which Podman reads them.
func loginFiles(getenv func(string) string) []string {
	home := getenv("HOME")
	return []string{
		getenv("REGISTRY_AUTH_FILE"),
		filepath.Join(cmp.Or(getenv("XDG_RUNTIME_DIR"), "."), "containers/auth.json"),
		fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid()),
		filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "containers/auth.json"),
		filepath.Join(cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"),
	}
}

func findLogin(ctx context.Context, host hostcmd.Runner, ref reference) (login, error) {
	for _, path := range loginFiles(state.Getenv(host.Environ)) {
		// Such a file could name a program to run.
		if !filepath.IsAbs(path) || host.Writable(path) {
			continue
		}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err == nil {
			data, err = text.Normalize(data)
		}
		var file loginFile
		// The parser's own message could quote a password.
		if err != nil || strings.TrimSpace(string(data)) != "" && json.Unmarshal(data, &file) != nil {
			return login{}, fmt.Errorf("%s is not a file of logins\nmend it, or move it away", text.Escape(path))
		}
		if found, err := file.find(ctx, host, ref); found != (login{}) || err != nil {
			return found, err
		}
	}
	return login{}, nil
}

func (f loginFile) find(ctx context.Context, host hostcmd.Runner, ref reference) (login, error) {
	for _, key := range keysOf(f.CredHelpers, ref.host) {
		if scopeOf(key) == ref.host {
			return askHelper(ctx, host, f.CredHelpers[key], ref.host)
		}
	}
	// Podman can log in to a part of a registry, and the longest match wins.
	var best login
	longest := 0
	for _, key := range keysOf(f.Auths, ref.host) {
		entry := f.Auths[key]
		found := login{entry.Username, entry.Password, entry.IdentityToken}
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			found.name, found.password, _ = strings.Cut(string(pair), ":")
		}
		scope := scopeOf(key)
		if found != (login{}) && len(scope) > longest && strings.HasPrefix(ref.host+"/"+ref.repository+"/", scope+"/") {
			best, longest = found, len(scope)
		}
	}
	if best != (login{}) || f.CredsStore == "" {
		return best, nil
	}
	// A store for every registry must not stand in the way of a public image.
	best, _ = askHelper(ctx, host, f.CredsStore, ref.host)
	return best, nil
}

// keysOf puts first the key that docker login would write, so that it wins over other spellings.
// It leaves out the tokens that a login through the browser keeps for Docker's own use.
func keysOf[V any](entries map[string]V, registry string) []string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		return key == hubServer+"access-token" || key == hubServer+"refresh-token"
	})
	if at := slices.Index(keys, serverOf(registry)); at > 0 {
		keys = slices.Concat(keys[at:at+1], keys[:at], keys[at+1:])
	}
	return keys
}

const hubServer = "https://index.docker.io/v1/"

// serverOf is the name under which Docker keeps a registry's login.
func serverOf(registry string) string {
	if registry == dockerHub {
		return hubServer
	}
	return registry
}

// scopeOf reads a key, which is a URL, a host, or a host and a path.
func scopeOf(key string) string {
	_, rest, isURL := strings.Cut(key, "://")
	if isURL {
		key, _, _ = strings.Cut(rest, "/")
	}
	host, path, _ := strings.Cut(key, "/")
	return strings.TrimSuffix(canonicalHost(host)+"/"+path, "/")
}

func askHelper(ctx context.Context, host hostcmd.Runner, helper, registry string) (login, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	program := "docker-credential-" + helper
	out, err := host.Output(ctx, []string{program, "get"}, []byte(serverOf(registry)))
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return login{}, nil // that is how a helper says that it has none
	}
	var stored struct{ Username, Secret string }
	if err == nil && json.Unmarshal(out, &stored) != nil {
		err = errors.New("its answer is malformed")
	}
	if err != nil {
		return login{}, fmt.Errorf("%s failed: %w\ninstall it, or take it out of credHelpers", text.Escape(program), err)
	}
	if stored.Username == "<token>" {
		return login{refreshToken: stored.Secret}, nil
	}
	return login{name: stored.Username, password: stored.Secret}, nil
}
