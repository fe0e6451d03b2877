import { useState } from "preact/hooks";
import { type ApiKey, me, path, post } from "../api/index.ts";
import { Checkbox, FormDialog, Notice, toast, Visible } from "../ui/index.ts";

export function RevokeKey({ target, all, onDone, onClose }: { target: ApiKey; all: ApiKey[]; onDone(): void; onClose(): void }) {
	const own = target.id === me.value?.id;
	const last = !all.some((key) => key.id !== target.id && !key.revoked_at && (key.role === "admin" || key.role === "operator"));
	const [sure, setSure] = useState(false);
	async function revoke() {
		if (own && !sure) throw new Error("Tick the box if you mean to revoke your own key.");
		await post(path`/v1/paddock/keys/${target.id}/revoke`);
		toast("The key is revoked.");
		onDone(); // with one's own key, the refusal of the next request signs out
	}
	return (
		<FormDialog title={own ? "Revoke your own key?" : "Revoke this key?"} submit="Revoke" danger onSubmit={revoke} onClose={onClose}>
			<p>
				<strong>
					<Visible text={target.name} />
				</strong>{" "}
				<code>{target.hint}…</code> stops working at once, and for good. The sessions that it has started go on, and the keys that it has
				made stay valid.
			</p>
			{own && (
				<>
					<Notice tone="warn">
						You are signed in with this key, and will be signed out.{" "}
						{last && (
							<>
								It is the workspace's <strong>last admin key</strong>. After it, only <code>paddockd keys create</code> on the server's
								machine can make another.
							</>
						)}
					</Notice>
					<Checkbox
						label={last ? "I can make a new key on the server's machine" : "I have another key, or need none"}
						checked={sure}
						onChange={setSure}
					/>
				</>
			)}
		</FormDialog>
	);
}
