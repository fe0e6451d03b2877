package gateway

const (
	recordChangeCipher = 20
	recordAlert        = 21
	recordHandshake    = 22
	recordData         = 23
	recordHeaderSize   = 5

	handshakeClientHello = 1
	extensionServerName  = 0

	tlsHello = "TLS hello"
)

func isRecordType(b byte) bool { return recordChangeCipher <= b && b <= recordData }

// tlsScanner gathers a ClientHello from the records that it is split across.
type tlsScanner struct {
	header []byte
	// left counts the bytes still to come in the current record.
	left  int
	hello []byte
	// seen counts the bytes since the hello began, record headers included.
	seen int
}

func (t *tlsScanner) next(in *inspector, b byte) *refusal {
	if in.protocol == protocolTLS {
		if t.seen++; t.seen > maxHead {
			return oversized(tlsHello)
		}
	}
	if t.left == 0 {
		return t.nextInHeader(in, b)
	}
	t.left--
	if t.header[0] != recordHandshake {
		return nil
	}
	if len(t.hello) == 0 && b != handshakeClientHello {
		in.done = true
		return nil
	}
	in.protocol = protocolTLS
	t.hello = append(t.hello, b)
	if len(t.hello) < 4 || len(t.hello) < 4+bigEndian(t.hello[1:4]) {
		return nil
	}
	names, ok := serverNames(t.hello[4:])
	if !ok {
		return unreadable(tlsHello)
	}
	for _, name := range names {
		if r := in.check("TLS server name", name); r != nil {
			return r
		}
	}
	in.done = true
	return nil
}

// nextInHeader is as lenient as servers are: they take odd record versions, and
// skip alerts and empty records that come before the hello.
func (t *tlsScanner) nextInHeader(in *inspector, b byte) *refusal {
	if len(t.header) == recordHeaderSize {
		t.header = t.header[:0]
	}
	t.header = append(t.header, b)
	plausible := true
	switch len(t.header) {
	case 1:
		plausible = isRecordType(b)
	case 2:
		plausible = b < 0x10
	case recordHeaderSize:
		t.left = bigEndian(t.header[3:])
	}
	switch {
	case in.protocol != protocolTLS:
		in.done = !plausible
	case !plausible || t.header[0] != recordHandshake:
		return unreadable(tlsHello)
	}
	return nil
}

func (t *tlsScanner) end(in *inspector) *refusal {
	if in.protocol == protocolTLS {
		return unreadable(tlsHello)
	}
	return nil
}

// serverNames returns every server name in a ClientHello's body, since servers
// differ on which of several they use.
func serverNames(body []byte) (names []string, ok bool) {
	ok = true
	take := func(from *[]byte, size int) []byte {
		if size > len(*from) {
			ok, *from = false, nil
			return nil
		}
		taken := (*from)[:size]
		*from = (*from)[size:]
		return taken
	}
	vector := func(from *[]byte, lengthSize int) []byte {
		return take(from, bigEndian(take(from, lengthSize)))
	}

	take(&body, 2+32) // version and random
	vector(&body, 1)  // session
	vector(&body, 2)  // cipher suites
	vector(&body, 1)  // compression methods
	if len(body) == 0 {
		return nil, ok
	}
	for extensions := vector(&body, 2); len(extensions) > 0; {
		kind := bigEndian(take(&extensions, 2))
		data := vector(&extensions, 2)
		if kind != extensionServerName {
			continue
		}
		for list := vector(&data, 2); len(list) > 0; {
			take(&list, 1) // type of name
			names = append(names, string(vector(&list, 2)))
		}
		ok = ok && len(data) == 0
	}
	return names, ok && len(body) == 0
}

func bigEndian(b []byte) (n int) {
	for _, digit := range b {
		n = n<<8 | int(digit)
	}
	return n
}
