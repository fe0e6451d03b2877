package objects

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	amazon = "https://s3.amazonaws.com"
	tries  = 4
	// mostSilence bounds a request only while no byte moves, so that a large one may take its time.
	mostSilence = time.Minute
)

var errSilent = errors.New("the storage has stopped answering")

// s3 sends each object in one request, so that no upload in parts is ever left behind.
type s3 struct {
	client         *minio.Core
	transport      *http.Transport
	bucket, prefix string
	patience       time.Duration
}

func openS3(c Config) (Store, error) {
	where, _ := url.Parse(c.URL) // both have been checked
	endpoint, _ := url.Parse(cmp.Or(c.Endpoint, amazon))
	keys, err := credentialsOf(c)
	if err != nil {
		return nil, err
	}
	s, secure := &s3{bucket: where.Host, prefix: strings.Trim(where.Path, "/"), patience: mostSilence}, endpoint.Scheme == "https"
	if s.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	s.client, err = minio.NewCore(endpoint.Host, &minio.Options{Creds: keys, Secure: secure, Region: c.Region, Transport: s.transport, MaxRetries: tries})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// request ends its context once it has been silent for too long.
type request struct {
	*s3
	name   string
	ctx    context.Context
	cancel context.CancelCauseFunc
	alarm  *time.Timer
}

func (s *s3) begin(ctx context.Context, key string) *request {
	r := &request{s3: s, name: path.Join(s.prefix, key)}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.alarm = time.AfterFunc(s.patience, func() { r.cancel(errSilent) })
	return r
}

func (r *request) end() {
	r.alarm.Stop()
	r.cancel(nil)
}

func (r *request) failure(err error) error {
	switch {
	case err == nil:
		return nil
	case r.ctx.Err() != nil:
		err = context.Cause(r.ctx)
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	}
	return fmt.Errorf("s3://%s/%s: %w", r.bucket, r.name, err)
}

// upload can seek, which the client needs to try again.
type upload struct {
	io.ReadSeeker
	*request
}

func (u upload) Read(p []byte) (int, error) {
	u.alarm.Reset(u.patience)
	return u.ReadSeeker.Read(p)
}

func (s *s3) Put(ctx context.Context, key string, content io.ReaderAt, size int64) error {
	sum := md5.New() // it is the one check of a body that every server makes
	if _, err := io.CopyN(sum, io.NewSectionReader(content, 0, size), size); err != nil {
		return err
	}
	r := s.begin(ctx, key)
	defer r.end()
	_, err := s.client.PutObject(r.ctx, s.bucket, r.name, upload{io.NewSectionReader(content, 0, size), r}, size,
		base64.StdEncoding.EncodeToString(sum.Sum(nil)), "", minio.PutObjectOptions{DisableContentSha256: true})
	return r.failure(err)
}

type download struct {
	body io.ReadCloser
	*request
}

func (d download) Read(p []byte) (int, error) {
	d.alarm.Reset(d.patience)
	defer d.alarm.Stop()
	n, err := d.body.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, d.failure(err)
}

func (d download) Close() error {
	defer d.end()
	return d.body.Close()
}

func (s *s3) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	r := s.begin(ctx, key)
	body, _, _, err := s.client.GetObject(r.ctx, s.bucket, r.name, minio.GetObjectOptions{})
	if err != nil {
		defer r.end()
		return nil, r.failure(err)
	}
	r.alarm.Stop()
	return download{body, r}, nil
}

func (s *s3) Has(ctx context.Context, key string) (bool, error) {
	r := s.begin(ctx, key)
	defer r.end()
	_, err := s.client.StatObject(r.ctx, s.bucket, r.name, minio.StatObjectOptions{})
	return err == nil, unlessMissing(r.failure(err))
}

func (s *s3) Delete(ctx context.Context, key string) error {
	r := s.begin(ctx, key)
	defer r.end()
	return unlessMissing(r.failure(s.client.RemoveObject(r.ctx, s.bucket, r.name, minio.RemoveObjectOptions{})))
}

func (s *s3) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}
