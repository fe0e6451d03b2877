package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/kubetest"
)

// writeCredentials makes one certificate, which is the authority, every server and the
// administrator. It returns a client that has it.
func writeCredentials(n *kubetest.Node) (apiClient, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return apiClient{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(kubetest.HostAddress), net.ParseIP(kubetest.ServiceAddress)},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err := x509.MarshalECPrivateKey(key)
	if err := errors.Join(certificateErr, err); err != nil {
		return apiClient{}, err
	}
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})
	kubeconfig := func(host string) []byte {
		return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://%s:6443", certificate-authority-data: %s}}]
users: [{name: admin, user: {client-certificate-data: %[2]s, client-key-data: %s}}]
`, host, base64.StdEncoding.EncodeToString(certificatePEM), base64.StdEncoding.EncodeToString(keyPEM))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificatePEM)
	config := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	return apiClient{&http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: time.Minute}}, errors.Join(
		os.WriteFile(filepath.Join(machineDir(n), "certificate.pem"), certificatePEM, 0o600),
		os.WriteFile(filepath.Join(machineDir(n), "key.pem"), keyPEM, 0o600),
		os.WriteFile(filepath.Join(machineDir(n), "kubeconfig"), kubeconfig(kubetest.HostAddress), 0o600),
		os.WriteFile(n.Kubeconfig(), kubeconfig("127.0.0.1"), 0o600),
	)
}
