import { useRef } from "preact/hooks";
import { type ListPage, post, useAction, useGet } from "../api/index.ts";
import { Button, ErrorNotice, formatBytes, Icon } from "../ui/index.ts";

export interface Attachment {
	id: string;
	filename: string;
	size_bytes: number;
}

/** Where each goes under the uploads: its own name, with a number if that is taken. */
export function mountPaths(files: Attachment[]): string[] {
	const taken = new Set<string>();
	for (const { filename } of files) {
		const name = filename.replace(/[\p{Cc}/]/gu, "_").replace(/^\.*$/, "file");
		let free = name;
		for (let n = 2; taken.has(free); n++) free = `${n}-${name}`;
		taken.add(free);
	}
	return [...taken];
}

interface Props {
	files: Attachment[];
	change(update: (files: Attachment[]) => Attachment[]): void;
	onBusy(busy: boolean): void;
}

export function Attachments({ files, change, onBusy }: Props) {
	const picker = useRef<HTMLInputElement>(null);
	const stored = useGet<ListPage<Attachment>>("/v1/files", { limit: 100 });
	const others = stored.data?.data.filter(({ id }) => !files.some((file) => file.id === id)) ?? [];
	const add = (file: Attachment) => change((old) => [...old, file]);
	const upload = useAction(async (chosen: File[]) => {
		onBusy(true);
		try {
			for (const file of chosen) {
				const form = new FormData();
				form.set("file", file);
				add(await post<Attachment>("/v1/files", form));
			}
		} finally {
			onBusy(false);
			stored.reload();
		}
	});
	const paths = mountPaths(files);
	return (
		<fieldset>
			<legend>Files</legend>
			<div class="stack tight">
				{files.map((file, i) => (
					<div key={file.id} class="sessions-file">
						<Icon name="file" />
						<span class="truncate">{paths[i]}</span>
						<span class="muted small number">{formatBytes(file.size_bytes)}</span>
						<Button
							small
							variant="ghost"
							icon="close"
							label={`Remove ${paths[i]}`}
							onClick={() => change((old) => old.filter(({ id }) => id !== file.id))}
						/>
					</div>
				))}
				<div class="row">
					<Button icon="upload" busy={upload.busy} onClick={() => picker.current?.click()}>
						Upload
					</Button>
					<input
						ref={picker}
						type="file"
						multiple
						hidden
						onChange={({ currentTarget: input }) => {
							upload.run([...(input.files ?? [])]);
							input.value = "";
						}}
					/>
					{others.length > 0 && (
						<div class="select sessions-stored">
							<select
								class="input"
								aria-label="Add a stored file"
								onChange={({ currentTarget: select }) => {
									others.filter(({ id }) => id === select.value).forEach(add);
									select.value = "";
								}}
							>
								<option value="">Add a stored file…</option>
								{others.map(({ id, filename }) => (
									<option key={id} value={id}>
										{filename}
									</option>
								))}
							</select>
						</div>
					)}
				</div>
				<ErrorNotice error={upload.error ?? stored.error} />
				<p class="field-hint">The agent can read them in /mnt/session/uploads.</p>
			</div>
		</fieldset>
	);
}
