// Package objectstest gives tests a real S3 server: one SeaweedFS for each test binary, on loopback.
package objectstest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/paddock/paddock/internal/server/objects"
)

// The keys that the server takes.
const (
	AccessKey = "paddock-test"
	SecretKey = "only-for-a-server-on-loopback"
)

const (
	bucket = "paddock"
	region = "us-east-1"
	// keeper ends the server and removes its files when its input closes, however the tests end.
	keeper = `trap '' INT; exec 3<&0; "$@" </dev/null & server=$!; (read -r _ <&3; kill -9 $server) & wait $server; tail -n 20 log >&4; rm -rf "$PWD" $SOCKETS`
)

type server struct {
	address, keyFile string
	client           *minio.Client
	input            io.Closer
}

var shared = sync.OnceValues(func() (s *server, err error) {
	for range 3 { // a port may be taken between its choice and its use
		if s, err = start(); err == nil {
			break
		}
	}
	return s, err
})

// Storage is a place of a test's own.
type Storage struct {
	objects.Config
	prefix string
}

// S3 returns an empty prefix in a bucket. It skips the test if SeaweedFS is missing.
func S3(t testing.TB) Storage {
	t.Helper()
	if _, err := exec.LookPath("weed"); err != nil {
		t.Skip("needs SeaweedFS's weed on PATH, which .ci/seaweedfs installs")
	}
	s, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	prefix := strings.ToLower(rand.Text()) + "/"
	return Storage{objects.Config{URL: "s3://" + bucket + "/" + prefix, Endpoint: "http://" + s.address, Region: region, CredentialsFile: s.keyFile}, prefix}
}

// Directory returns an empty directory.
func Directory(t testing.TB) Storage { return Storage{Config: objects.Config{URL: t.TempDir()}} }

// Each runs a test on both kinds, in parallel.
func Each(t *testing.T, test func(*testing.T, Storage)) {
	for name, storage := range map[string]func(testing.TB) Storage{"s3": S3, "directory": Directory} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, storage(t))
		})
	}
}

// TOML is the text of its table in paddockd's configuration, without the heading.
func (s Storage) TOML() string {
	if s.Directory() != "" {
		return fmt.Sprintf("url = %q\n", s.URL)
	}
	return fmt.Sprintf("url = %q\nendpoint = %q\nregion = %q\ncredentials_file = %q\n", s.URL, s.Endpoint, s.Region, s.CredentialsFile)
}

// Open returns its Store, which is closed with the test.
func (s Storage) Open(t testing.TB) objects.Store {
	t.Helper()
	opened, err := objects.Open(s.Config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Sizes lists the objects whose keys start with prefix.
func (s Storage) Sizes(t testing.TB, prefix string) map[string]int64 {
	t.Helper()
	sizes := map[string]int64{}
	if top := s.Directory(); top != "" {
		_ = filepath.Walk(top, func(path string, info os.FileInfo, err error) error { // the only errors are of what has just been deleted
			if key := strings.TrimPrefix(path, top+"/"); err == nil && !info.IsDir() && strings.HasPrefix(key, prefix) {
				sizes[key] = info.Size()
			}
			return nil
		})
		return sizes
	}
	running, _ := shared() // S3 has checked
	for object := range running.client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			t.Fatal(object.Err)
		} else if !strings.HasSuffix(object.Key, "/") {
			sizes[strings.TrimPrefix(object.Key, s.prefix)] = object.Size
		}
	}
	return sizes
}

func start() (*server, error) {
	dir, err := os.MkdirTemp("", "seaweed")
	if err != nil {
		return nil, err
	}
	s := &server{keyFile: filepath.Join(dir, "credentials")}
	identities := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey)
	keys := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", AccessKey, SecretKey)
	ports, err := freePorts(8)
	if err = errors.Join(err, os.WriteFile(dir+"/s3.json", []byte(identities), 0o600), os.WriteFile(s.keyFile, []byte(keys), 0o600)); err != nil {
		return nil, err
	}
	args := []string{
		"-c", "exec 4>&1 >log 2>&1; " + keeper, "sh", "weed", "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.iam=false", "-s3.port.iceberg=0",
	}
	sockets := "SOCKETS=" // no flag moves them
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
		sockets += fmt.Sprintf(" /tmp/seaweedfs-%s-grpc-%d.sock", part, ports[2*i+1])
	}
	var said strings.Builder
	cmd := exec.Command("sh", args...)
	cmd.Dir, cmd.Env, cmd.Stdout = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH"), sockets}, &said
	if s.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	cmd.WaitDelay = time.Second
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); cancel(); close(ended) }()
	s.address = fmt.Sprint("127.0.0.1:", ports[0])
	if err := s.await(ctx); err != nil {
		_ = s.input.Close()
		<-ended
		return nil, fmt.Errorf("SeaweedFS has not started: %w\n%s", err, &said)
	}
	return s, nil
}

// await returns once an object can be written, which takes a volume.
func (s *server) await(ctx context.Context) (err error) {
	s.client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: region, MaxRetries: 1})
	if err != nil {
		return err
	}
	for ; ; time.Sleep(100 * time.Millisecond) {
		_ = s.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // it may be there from the last round
		if _, err = s.client.PutObject(ctx, bucket, "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{}); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
