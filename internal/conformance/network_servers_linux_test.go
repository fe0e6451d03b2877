package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// toSite returns the flags that let a sandbox reach a.test on loopback.
func toSite(more ...string) []string {
	return append([]string{"--pin", "a.test=127.0.0.1", "--allow", "a.test"}, more...)
}

// netServer is a server on the host.
type netServer struct {
	port string
	// seen counts its connections, or for a web server its requests.
	seen atomic.Int64
}

func (s *netServer) at(host string) string { return net.JoinHostPort(host, s.port) }

func (w *world) listenOn(address string) (*netServer, net.Listener) {
	w.t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	must(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	return &netServer{port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}, listener
}

func (s *netServer) accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.seen.Add(1)
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

func (w *world) serveTCP(address string, handle func(net.Conn)) *netServer {
	w.t.Helper()
	s, listener := w.listenOn(address)
	go s.accept(listener, handle)
	return s
}

func greetClient(conn net.Conn) { _, _ = fmt.Fprintln(conn, "hello") }

func echoClient(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func helloPage(out http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintln(out, "hello", r.Proto) }

// serveWeb serves HTTP on loopback, or HTTPS if it is given certificates.
func (w *world) serveWeb(handle http.HandlerFunc, certificates ...tls.Certificate) *netServer {
	w.t.Helper()
	s, listener := w.listenOn("127.0.0.1")
	server := &http.Server{
		ReadHeaderTimeout: patience, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: certificates},
		Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			s.seen.Add(1)
			handle(out, r)
		}),
	}
	w.t.Cleanup(func() { _ = server.Close() })
	go func() {
		if len(certificates) > 0 {
			_ = server.ServeTLS(listener, "", "")
		} else {
			_ = server.Serve(listener)
		}
	}()
	return s
}

// saw checks how much a server has seen.
func (w *world) saw(s *netServer, want int64) {
	w.t.Helper()
	if got := s.seen.Load(); got != want {
		w.t.Fatalf("the server saw %d, want %d", got, want)
	}
}

// certify makes a certificate for a.test, b.test and 127.0.0.1, and a flag for a
// policy that trusts it.
func (w *world) certify() (certificate tls.Certificate, flag string) {
	w.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(w.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a.test"}, DNSNames: []string{"a.test", "b.test"}, IPAddresses: []net.IP{{127, 0, 0, 1}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(w.t, err)
	w.write("~/root.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		"--policy=" + w.write("~/trust.toml", `network.ca_files = ["~/root.pem"]`)
}

var portsHandedOut atomic.Int64

// unusedPort lies below the ports that the kernel hands out, so nothing takes it.
func unusedPort() string { return strconv.FormatInt(21000+portsHandedOut.Add(1), 10) }

// startDaemon runs a real server on $PORT in a sandbox of its own, and publishes
// that port. Servers refuse root, and want an account, which a sandbox supplies.
func (w *world) startDaemon(script string) (p *process, port string) {
	w.t.Helper()
	port = unusedPort()
	home := w.root + "/daemon"
	must(w.t, os.MkdirAll(home+"/data", 0o755))
	cmd := w.sandboxed(shell(script, []string{"--publish", port, "--env", "PORT=" + port})...)
	cmd.Dir, cmd.Env = home+"/data", []string{"HOME=" + home, "PATH=" + w.getenv("PATH")}
	if os.Getuid() == 0 {
		must(w.t, os.Chmod(w.root, 0o755))
		w.host(fmt.Sprintf("chown -R %d:%[1]d %s", unprivileged, home))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: unprivileged, Gid: unprivileged}
	}
	return w.launch(cmd), port
}
