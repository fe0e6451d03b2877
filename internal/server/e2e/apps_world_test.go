package e2e

import (
	"encoding/json"
	"fmt"

	"github.com/paddock/paddock/internal/scripted"
)

// shellApps is an MCP server over stdio, in sh. Its tool show has an app, and answers with the number of calls that this process has had.
const shellApps = `n=0; while read -r line; do
id=${line#*'"id":'}; id=${id%%[!0-9]*}
case $line in
*'"initialize"'*) r='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"sh","version":"1"}}';;
*'"tools/list"'*) r='"result":{"tools":[{"name":"show","inputSchema":{"type":"object"},"_meta":{"ui":{"resourceUri":"ui://sh/page"}}},{"name":"ask","inputSchema":{"type":"object"}}]}';;
*'"tools/call"'*) n=$((n+1)); r='"result":{"content":[{"type":"text","text":"call '$n' in '$PWD'"}]}';;
*'"resources/read"'*) r='"result":{"contents":[{"uri":"ui://sh/page","mimeType":"text/html;profile=mcp-app","text":"<p>a page"}]}';;
*) r='"error":{"code":-32601,"message":"no such method"}';;
esac
[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,"$r}"
done`

// withShellApps gives an agent that server. Only ask needs a confirmation.
func withShellApps() string {
	script, _ := json.Marshal(shellApps)
	return fmt.Sprintf(`"mcp_servers": [{"type": "stdio", "name": "sh", "command": "sh", "args": ["-c", %s]}], "tools": [
		{"type": "mcp_toolset", "mcp_server_name": "sh", "configs": [{"name": "show", "permission_policy": {"type": "always_allow"}}]}]`, script)
}

// addApp gives a world a session at rest that has an MCP App, of which one call is asking.
func (r *rig) addApp(key string, w world) {
	r.t.Helper()
	w["{app_server}"], w["{app_script}"] = withShellApps(), scripted.Script(scripted.Call("mcp__sh__show", scripted.Args{}))
	r.newWorldOf(key, w, [2]string{"{app_session_id}", `POST /v1/sessions {"agent": {"type": "agent_with_overrides", "id": "{agent_id}", {app_server}}, ` +
		`"environment_id": "{environment_id}", "initial_events": [{"type": "user.message", "content": [{"type": "text", "text": "{app_script}"}]}]}`})
	delete(w, "{app_server}")
	delete(w, "{app_script}")
	soon(r.t, "the session with an app is idle", func() bool {
		var session struct{ Status string }
		return json.Unmarshal([]byte(r.try(key, w.fill("GET /v1/sessions/{app_session_id}")).Body), &session) == nil && session.Status == "idle"
	})
	r.newWorldOf(key, w,
		[2]string{"{app_id}", "GET /v1/sessions/{app_session_id}/events?types=agent.mcp_tool_use"},
		[2]string{"{app_call_id}", `POST /v1/paddock/sessions/{app_session_id}/apps/{app_id}/calls {"name": "ask"}`})
}
