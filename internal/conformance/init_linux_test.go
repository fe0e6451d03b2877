package conformance

import "testing"

func TestInitWritesATrustedPolicy(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("go.mod", "")
	w.write("compose.yaml", "services:\n  db:\n    ports: ['${PORT:-5432}:5432']\n")
	printed := w.invoke("init", "--print").ok().shows(`extends = ["go"]`, "# 5432, # db").stdout
	w.lacks("paddock.toml")
	w.invoke("init").ok()
	w.holds("paddock.toml", printed)
	w.sh(`echo "$PADDOCK_POLICY_JSON"`).ok().silent().shows("proxy.golang.org:443", `"host_ports":[]`)

	w.write("paddock.toml", "# mine\n")
	w.invoke("init").exits(125).says("--force")
	w.holds("paddock.toml", "# mine\n")
	w.invoke("init", "--force").ok()
	w.holds("paddock.toml", printed)
}
