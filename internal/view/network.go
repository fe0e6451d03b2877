package view

import (
	"fmt"
	"io/fs"
	"strconv"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/truststore"
)

// addSockets carries out network.sockets.
func (b *builder) addSockets() error {
	relays := map[string]string{}
	for _, setting := range b.Policy.Network.Sockets {
		r := rule{"network.sockets", setting}
		all, err := b.existing(r)
		if err != nil {
			return err
		}
		for _, found := range all {
			if err := b.checkSocket(r, found); err != nil {
				return err
			}
			inside, ok := relays[found.Path]
			if !ok {
				inside = plan.RunDir + "/sockets/" + strconv.Itoa(len(b.Sockets))
				relays[found.Path] = inside
				b.Sockets = append(b.Sockets, Socket{Host: found.Path, Inside: inside})
			}
			if name := hostpath.Variable(setting.Value); name != "" {
				b.provided[name] = inside
			}
			// In a directory of the host's, settleMounts drops these again.
			b.addLinks(found.Links)
			b.addLinks([]hostpath.Link{{Path: found.Path, Target: inside}})
		}
	}
	return nil
}

func (b *builder) checkSocket(r rule, found hostpath.Resolved) error {
	if err := b.refusePlanted(r, found); err != nil {
		return err
	}
	path := text.Escape(found.Path)
	switch {
	case found.Mode&fs.ModeSocket == 0:
		return r.refuse(path+" is not a socket", "show a file or a directory with --read instead")
	case b.isOwn(found.Path):
		return r.refuse(path+" is among Paddock's own files, which no sandbox may reach", "remove the rule")
	case b.hiddenByRule.Holds(found.Path):
		return r.refuse("files.hide hides "+path, "remove one of the two rules")
	}
	return nil
}

// bundleVariables name a file of root certificates, each for its own clients.
func bundleVariables() []string {
	return []string{
		"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CODEX_CA_CERTIFICATE", "CURL_CA_BUNDLE", "DENO_CERT", "GIT_SSL_CAINFO",
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE",
		"SSL_CERT_FILE", "npm_config_cafile",
	}
}

// addCertificates carries out network.ca_files, and makes the CA if the gateway
// will need one.
func (b *builder) addCertificates() error {
	var extra [][]byte
	files := b.Policy.Network.CAFiles
	if b.Child != nil {
		extra, files = truststore.Decode(b.Child.Parent.ExtraRoots), nil
	}
	for _, setting := range files {
		r := rule{"network.ca_files", setting}
		err := b.readFiles(r, func(path string, data []byte) error {
			var certs [][]byte
			data, err := text.Normalize(data)
			if err == nil {
				certs, err = truststore.Parse(data)
			}
			if err != nil {
				return r.refuse(text.Escape(path)+": "+cause(err), `give a file with "-----BEGIN CERTIFICATE-----" blocks`)
			}
			extra = append(extra, certs...)
			return nil
		})
		if err != nil {
			return err
		}
	}
	b.ExtraRoots = truststore.PEM(extra)
	if b.Lasting || len(b.Vault.Secrets()) > 0 || len(b.Policy.Network.Rules) > 0 {
		var err error
		if b.Authority, err = truststore.NewAuthority(); err != nil {
			return fmt.Errorf("cannot make the sandbox's CA: %w\nrun paddock doctor", err)
		}
		extra = append(extra, b.Authority.Certificate())
	}
	if len(extra) == 0 {
		return nil
	}

	certs := append(b.systemRoots(), extra...)
	bundle := b.addFile("ca.pem", truststore.PEM(certs))
	for _, name := range bundleVariables() {
		b.provided[name] = bundle
	}
	b.javaOptions = "-Djavax.net.ssl.trustStore=" + b.addFile("ca.jks", truststore.JKS(certs)) +
		" -Djavax.net.ssl.trustStorePassword=" + truststore.Password
	return nil
}

// systemRoots returns the certificates that the host's own clients trust.
func (b *builder) systemRoots() [][]byte {
	bundles := []string{
		b.getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
	for _, path := range bundles {
		if certs := truststore.Decode(b.readOptional(path)); len(certs) > 0 {
			return certs
		}
	}
	return nil
}
