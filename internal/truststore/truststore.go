// Package truststore makes a sandbox's CA, and converts root certificates between
// the formats that TLS clients read.
package truststore

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"strconv"
)

// Password opens the stores that JKS writes. They hold nothing secret.
const Password = "changeit"

const blockType = "CERTIFICATE"

// Decode returns the DER of each certificate in PEM data, unchecked. Keys and
// everything else are left out.
func Decode(data []byte) [][]byte {
	var certs [][]byte
	for {
		var block *pem.Block
		if block, data = pem.Decode(data); block == nil {
			return certs
		}
		if block.Type == blockType {
			certs = append(certs, block.Bytes)
		}
	}
}

// Parse is Decode for a user's file: it must hold a certificate, and no damaged one.
func Parse(data []byte) ([][]byte, error) {
	certs := Decode(data)
	if len(certs) != bytes.Count(data, []byte("-----BEGIN "+blockType+"-----")) {
		return nil, errors.New("it holds a damaged PEM certificate")
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no PEM certificate")
	}
	for i, der := range certs {
		if _, err := x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("certificate %d is not valid: %w", i+1, err)
		}
	}
	return certs, nil
}

// PEM returns a bundle of DER certificates.
func PEM(certs [][]byte) []byte {
	var out []byte
	for _, der := range certs {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})...)
	}
	return out
}

// JKS returns a Java key store that trusts the DER certificates.
func JKS(certs [][]byte) []byte {
	const magic, version, trustedEntry = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	appendName := func(out []byte, name string) []byte {
		return append(order.AppendUint16(out, uint16(len(name))), name...)
	}
	out := order.AppendUint32(nil, magic)
	out = order.AppendUint32(out, version)
	out = order.AppendUint32(out, uint32(len(certs)))
	for i, der := range certs {
		out = order.AppendUint32(out, trustedEntry)
		out = appendName(out, "root-"+strconv.Itoa(i))
		out = order.AppendUint64(out, 0) // creation time
		out = appendName(out, "X.509")
		out = append(order.AppendUint32(out, uint32(len(der))), der...)
	}

	// The format ends with a digest of the password in UTF-16, a fixed phrase
	// and all that came before.
	var signed []byte
	for _, r := range Password {
		signed = order.AppendUint16(signed, uint16(r))
	}
	signed = append(append(signed, "Mighty Aphrodite"...), out...)
	sum := sha1.Sum(signed)
	return append(out, sum[:]...)
}
