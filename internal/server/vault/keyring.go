package vault

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	saved "github.com/paddock/paddock/internal/text"
)

// A sealed value is this version, the key's ID, a salt, and AES-256-GCM under a key made from that salt.
const (
	sealVersion = 1
	keySize     = 32
	idSize      = 8
	saltSize    = 24
	headSize    = 1 + idSize + saltSize
)

type masterKey []byte

func (k masterKey) derive(salt []byte, use string) []byte {
	key, _ := hkdf.Key(sha256.New, k, salt, "paddockd "+use, keySize) // it fails only for a longer key
	return key
}

func (k masterKey) id() []byte { return k.derive(nil, "key id")[:idSize] }

func (k masterKey) cipher(head []byte) cipher.AEAD {
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(k.derive(head, "seal"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Keyring holds the master keys. The first seals, and any of them opens.
type Keyring struct {
	keys []masterKey
	// lost are the IDs of keys that the operator has given up.
	lost []string
}

// Format keeps the keys out of every message.
func (Keyring) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[redacted]")) }

// Seal encrypts a value so that it opens only for the same workspace and ID.
func (k *Keyring) Seal(workspace, id string, value []byte) ([]byte, error) {
	head := slices.Concat([]byte{sealVersion}, k.keys[0].id(), random(saltSize))
	return k.keys[0].cipher(head).Seal(slices.Clone(head), nil, value, fmt.Appendf(nil, "%q %q", workspace, id)), nil
}

// Unseal reverses Seal.
func (k *Keyring) Unseal(workspace, id string, sealed []byte) ([]byte, error) {
	if len(sealed) > 0 && sealed[0] > sealVersion {
		return nil, fmt.Errorf("the secret of %s is in format %d, and this paddockd knows only up to %d; upgrade paddockd", id, sealed[0], sealVersion)
	}
	if len(sealed) > headSize && sealed[0] == sealVersion {
		for _, key := range k.keys {
			if bytes.Equal(key.id(), sealed[1:1+idSize]) {
				if value, err := key.cipher(sealed[:headSize]).Open(nil, nil, sealed[headSize:], fmt.Appendf(nil, "%q %q", workspace, id)); err == nil {
					return value, nil
				}
			}
		}
	}
	return nil, fmt.Errorf("the secret of %s cannot be decrypted with this server's keys; delete it, and make it again", id)
}

// Blind makes a digest useless for guessing what it was taken of.
func (k *Keyring) Blind(digest []byte) []byte {
	mac := hmac.New(sha256.New, k.keys[0].derive(nil, "blind"))
	mac.Write(digest)
	return mac.Sum(nil)
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}

// usedKey records, outside every workspace, that values may be sealed with a key.
type usedKey struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
}

var usedKeys = store.Kind[usedKey]{Name: "master key", Index: func(k *usedKey) store.Index { return store.Index{ID: k.ID, Created: k.Since} }}

// LoadKeyring reads the operator's file, if chosen names one, and then own, which it makes for a new database
// that has no other. A shared database has only chosen. It fails if the database has been used with a key that neither holds.
func LoadKeyring(ctx context.Context, db *store.DB, chosen, own string) (*Keyring, error) {
	k := new(Keyring)
	if chosen != "" {
		if err := k.read(chosen); err != nil {
			return nil, err
		}
	}
	if db.Shared() {
		// A key that only this replica has would seal what no other can open.
		if own = ""; len(k.keys) == 0 {
			return nil, fmt.Errorf("%s holds only keys that are lost\nadd a new one with: head -c 32 /dev/urandom | base64", chosen)
		}
	} else if err := k.read(own); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return k, db.Write(ctx, "", func(tx *store.Tx) error {
		used, _, err := usedKeys.List(tx, store.Query{})
		if err != nil {
			return err
		}
		for _, key := range used {
			if !slices.Contains(k.lost, key.ID) && !slices.ContainsFunc(k.keys, func(held masterKey) bool { return hex.EncodeToString(held.id()) == key.ID }) {
				return fmt.Errorf("the database's credentials need the master key with the ID %s, which is not in %s\n"+
					"add that key as a line there; if it is gone for good, add the line \"lost %[1]s\"", key.ID, strings.TrimSuffix(strings.TrimPrefix(chosen+" or "+own, " or "), " or "))
			}
		}
		if len(k.keys) == 0 {
			k.keys = []masterKey{random(keySize)}
			if err := appendKey(own, k.keys[0]); err != nil {
				return fmt.Errorf("cannot save the master key: %w\nmake room in the data directory", err)
			}
		}
		return usedKeys.Put(tx, &usedKey{hex.EncodeToString(k.keys[0].id()), time.Now().UTC()})
	})
}

func (k *Keyring) read(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the master key: %w\nmake one with: (umask 077; head -c 32 /dev/urandom | base64 >FILE)", err)
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o007 != 0 {
		return fmt.Errorf("every user can use the master key in %s\nrun chmod 600 on it", path)
	}
	if data, err = saved.Normalize(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	before := len(k.keys) + len(k.lost)
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.TrimSpace(line)
		if id, ok := strings.CutPrefix(line, "lost "); ok {
			k.lost = append(k.lost, strings.TrimSpace(id))
		} else if key, err := base64.StdEncoding.DecodeString(line); err == nil && len(key) == keySize {
			k.keys = append(k.keys, key)
		} else if line != "" && line[0] != '#' {
			return fmt.Errorf("%s:%d: a master key is 32 bytes in base64\nmake one with: head -c 32 /dev/urandom | base64", path, i+1)
		}
	}
	if len(k.keys)+len(k.lost) == before {
		return fmt.Errorf("%s holds no master key\nput the key back, or remove the file if the server has never started", path)
	}
	return nil
}

// appendKey has the key on disk before anything is sealed with it.
func appendKey(path string, key masterKey) error {
	old, _ := os.ReadFile(path) // it holds at most lost keys
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // it is gone once renamed
	_, err = draft.WriteString(base64.StdEncoding.EncodeToString(key) + "\n" + strings.TrimPrefix(string(old), "\ufeff"))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
