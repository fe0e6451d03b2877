package truststore

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	day = 24 * time.Hour
	// backdating allows for a sandbox whose clock is behind.
	backdating = 2 * day
	// leafLife stays under the 398 days that some clients enforce.
	leafLife      = 365 * day
	authorityLife = 10 * leafLife
	// maxLeaves bounds the cache: under a wildcard, the sandbox chooses the names.
	maxLeaves = 256
)

// Authority is one sandbox's CA. Its key is never written anywhere.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// NewAuthority makes a CA with a fresh key.
func NewAuthority() (*Authority, error) {
	certificate, key, err := issue(&x509.Certificate{
		// Clients look a root up by its name, so no two may share one.
		Subject:  pkix.Name{Organization: []string{"Paddock"}, CommonName: "Paddock sandbox CA " + rand.Text()[:10]},
		NotAfter: time.Now().Add(authorityLife),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	return &Authority{certificate: certificate, key: key, leaves: map[string]*tls.Certificate{}}, nil
}

// Format keeps the key out of anything that is printed.
func (*Authority) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[redacted]") }

// Certificate returns the DER of the root that clients have to trust.
func (a *Authority) Certificate() []byte { return a.certificate.Raw }

// Leaf returns a server's certificate for a normalised name or an address.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > day {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Paddock"}},
		NotAfter:    time.Now().Add(leafLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	const maxCommonName = 64
	if len(host) <= maxCommonName {
		template.Subject.CommonName = host
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, key, err := issue(template, a)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{certificate.Raw}, PrivateKey: key, Leaf: certificate}
	return a.leaves[host], nil
}

// issue gives a template a new key and signs it, by itself if issuer is nil.
func issue(template *x509.Certificate, issuer *Authority) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, err
	}
	id := sha256.Sum256(public)
	template.SubjectKeyId, template.BasicConstraintsValid, template.NotBefore = id[:20], true, time.Now().Add(-backdating)
	if issuer == nil {
		issuer = &Authority{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}
