package worker

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAKeyGoesOnlyWhereItIsSafe(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		url, key string
		safe     bool
	}{
		{HostedURL, "theirs", true},
		{HostedURL + ":443/", "pdk_ours", false},
		{"https://agents.test", "pdk_ours", true},
		{"http://agents.test", "pdk_ours", false},
		{"http://[::1]:7420", "pdk_ours", true},
		{"agents.test", "pdk_ours", false},
	} {
		if err := checkService(test.url, test.key); (err == nil) != test.safe {
			t.Errorf("%s with %s: got %v", test.url, test.key, err)
		}
	}
}

func TestOnlyOldAndUnusedFilesExpire(t *testing.T) {
	t.Parallel()
	h := &homes{dir: t.TempDir(), used: map[string]*tenancy{}}
	_, leave, err := h.enter("used", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer leave()
	ages := map[string]time.Duration{"old": 2 * time.Hour, "used": 2 * time.Hour, "new": 0}
	for name, age := range ages {
		dir := filepath.Join(h.dir, name)
		if os.MkdirAll(dir+"/workspace", 0o700) != nil || os.Chtimes(dir, time.Time{}, time.Now().Add(-age)) != nil {
			t.Fatal("cannot make", dir)
		}
	}
	if err := h.expire(time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for name := range ages {
		if _, err := os.Stat(filepath.Join(h.dir, name)); (err != nil) != (name == "old") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
