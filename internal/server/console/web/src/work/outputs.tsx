import { path, usePaged } from "../api/index.ts";
import { Empty, formatBytes, Icon, Load, Pager, Time } from "../ui/index.ts";
import { baseName, Download, isBusy, OnServer, type Props, Shown, useFresh } from "./shared.tsx";

interface Output {
	id: string;
	filename: string;
	mime_type: string;
	size_bytes: number;
	created_at: string;
}

export function Outputs({ session }: Props) {
	return (
		<OnServer session={session} what="outputs">
			{() => <OutputList session={session} />}
		</OnServer>
	);
}

function OutputList({ session }: Props) {
	const outputs = usePaged<Output>("/v1/files", { scope_id: session.id, limit: 100 });
	useFresh(outputs, session, 10_000);
	return (
		<Load from={outputs}>
			{(all) =>
				all.length === 0 ? (
					<Empty icon="download" title={session.archived_at ? "It left no outputs" : "No outputs yet"}>
						What the agent saves in <code>/mnt/session/outputs</code> is collected when a turn ends.{" "}
						{session.archived_at ? "The Files tab has its workspace." : "Ask it to put its results there."}
					</Empty>
				) : (
					<>
						<ul class="work-list" aria-label="Outputs">
							{all.map((file) => (
								<li key={file.id} class="work-entry">
									<span class="work-label">
										<Icon name="file" />
										<span class="work-name">
											<Shown text={file.filename} />
										</span>
									</span>
									<span class="muted small number">{formatBytes(file.size_bytes)}</span>
									<span class="muted small work-when">
										<Time at={file.created_at} />
									</span>
									<Download address={path`/v1/files/${file.id}/content`} name={baseName(file.filename)} />
								</li>
							))}
						</ul>
						<Pager of={outputs} />
						<p class="muted small">
							Collected from <span class="mono">/mnt/session/outputs</span> when a turn ends
							{isBusy(session) && ", so this turn's are not here yet"}. They last until the session is deleted.
						</p>
					</>
				)
			}
		</Load>
	);
}
