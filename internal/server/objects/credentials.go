package objects

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// credentialsOf has one source and no chain: a missing key must not send the server to a metadata address.
func credentialsOf(c Config) (*credentials.Credentials, error) {
	if c.InstanceRole {
		return credentials.New(&credentials.IAM{Region: c.Region}), nil
	} else if c.CredentialsFile != "" {
		_, err := keyFile(c.CredentialsFile).Retrieve()
		return credentials.New(keyFile(c.CredentialsFile)), err
	}
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return nil, errors.New("there are no keys for S3\nset AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or storage.credentials_file, or storage.instance_role")
	}
	return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
}

// keyFile is read for each request, so that keys can change while the server runs.
type keyFile string

func (keyFile) IsExpired() bool { return true }

func (f keyFile) Retrieve() (credentials.Value, error) { return f.RetrieveWithCredContext(nil) }

func (f keyFile) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	keys, err := (&credentials.FileAWSCredentials{Filename: string(f), Profile: "default"}).RetrieveWithCredContext(cc)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return keys, fmt.Errorf("storage.credentials_file: %w", err)
	} else if err != nil || keys.AccessKeyID == "" { // the parser's error may quote a key
		return keys, fmt.Errorf("storage.credentials_file: %s must have aws_access_key_id and aws_secret_access_key under [default]", string(f))
	}
	return keys, nil
}
