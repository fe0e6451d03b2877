// The README's picture. The session is real, and its model is scripted.
import { test } from "node:test";
import { api, bash, call, open, say, seedSession } from "./rig.ts";
import { together } from "./transcript-rig.ts";

const source = `export function split(line) {
  const fields = line.split(",");
  return fields.filter(Boolean);
}
`;
const check = `printf 'a,,b' | awk -F, '{ print NF, "fields" }'`;

test("the picture", async (t) => {
	const vault = await api("POST", "/v1/vaults", { display_name: "Releases" });
	const networking = { type: "limited", allowed_hosts: ["registry.example.com"] };
	const auth = { type: "environment_variable", secret_name: "NPM_TOKEN", secret_value: "a-real-value", networking };
	await api("POST", `/v1/vaults/${vault.id}/credentials`, { auth });
	const { id } = await seedSession({
		environment: { config: { type: "cloud", networking: { type: "limited", allowed_hosts: [], ask_unlisted: true } } },
		session: { title: "Fix the CSV parser, and publish it", vault_ids: [vault.id] },
		steps: [
			call("write", { file_path: "/workspace/csv.js", content: source }),
			together(say("I will start with what the parser does to a line."), call("read", { file_path: "/workspace/csv.js" }), bash(check)),
			together(
				say("`split()` **drops empty fields**, so `a,,b` gives two columns where it should give three."),
				call("edit", { file_path: "/workspace/csv.js", old_string: "  return fields.filter(Boolean);", new_string: "  return fields;" }),
			),
			together(
				{ Text: "That is mended. Before publishing, I will see which version the registry has." },
				bash(`curl -H "Authorization: Bearer $NPM_TOKEN" https://registry.example.com/tiny-csv`),
			),
		],
	});
	const page = await open(t, `/sessions/${id}`);
	await page.getByRole("button", { name: "Allow once" }).click({ trial: true });
	await page.getByRole("textbox").click();
	await page.screenshot({ path: "../../../../docs/console.png" });
});
