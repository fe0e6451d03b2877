package conformance

import "testing"

func TestImportedSettingsHold(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("private", "hunter2\n")
	w.write("kept", "old\n")
	w.write("~/out/a", "old\n")
	w.write("srt.json", `{"filesystem": {"denyRead": ["~", "private"], "allowWrite": [".", "/tmp", "~/out"], "denyWrite": ["kept"]}, "allowPty": true}`)
	w.invoke("policy", "import", "srt.json", "-o", "p.toml").ok().says("allowPty has no equivalent")
	w.sh("cat private; echo new >kept; echo new >~/out/a", "--policy", "p.toml").ok().prints("")
	w.holds("kept", "old\n")
	w.holds("~/out/a", "new\n")
}
