import "./files.css";
import { useEffect, useRef, useState } from "preact/hooks";
import { can, del, path, usePaged } from "../api/index.ts";
import { DownloadButton, NoSuchPage, PickButton } from "../forms/parts.tsx";
import { type AreaProps, href } from "../shell/router.ts";
import {
	Button,
	type Column,
	CopyButton,
	classes,
	Empty,
	FormDialog,
	formatBytes,
	Icon,
	Load,
	Page,
	Pager,
	SelectField,
	Table,
	Time,
	toast,
	Visible,
} from "../ui/index.ts";
import { drop, type Upload, upload, uploaded, uploads } from "./uploads.ts";

interface StoredFile {
	id: string;
	filename: string;
	mime_type: string;
	size_bytes: number;
	scope: { id: string } | null;
	created_at: string;
	expires_at: string | null;
}

export function Files({ rest }: AreaProps) {
	return rest.length > 0 ? <NoSuchPage /> : <FileList />;
}

function FileList() {
	const files = usePaged<StoredFile>("/v1/files");
	const [deleting, setDeleting] = useState<StoredFile>();
	const [done, seen] = [uploaded.value, useRef(uploaded.peek())];
	useEffect(() => {
		if (seen.current !== done) files.reload();
	}, [done]);
	const columns: Column<StoredFile>[] = [
		{
			title: "Name",
			cell: (file) => (
				<strong>
					<Visible text={file.filename} />
				</strong>
			),
		},
		{ title: "Size", end: true, cell: (file) => formatBytes(file.size_bytes) },
		{ title: "From", cell: (file) => (file.scope ? <a href={href("sessions", file.scope.id)}>A session</a> : "An upload") },
		{ title: "Added", minor: true, cell: (file) => <Time at={file.created_at} /> },
		{ title: "Expires", cell: (file) => file.expires_at && <Time at={file.expires_at} /> },
		{
			title: "Actions",
			bare: true,
			end: true,
			cell: (file) => (
				<div class="row">
					<CopyButton text={file.id} label={`Copy the ID of ${file.filename}`} />
					<DownloadButton
						address={path`/v1/files/${file.id}/content`}
						filename={file.filename.split("/").at(-1) ?? ""}
						label={`Download ${file.filename}`}
					/>
					{can("member") && (
						<Button small variant="ghost" icon="trash" label={`Delete ${file.filename}`} onClick={() => setDeleting(file)} />
					)}
				</div>
			),
		},
	];
	async function remove(file: StoredFile) {
		await del(path`/v1/files/${file.id}`);
		toast("The file is deleted.");
		files.reload();
	}
	return (
		<Page title="Files" description="What you upload for sessions to use, and what they hand back.">
			{can("member") && <DropZone />}
			{uploads.value.length > 0 && (
				<ul class="files-uploads" aria-label="Uploads">
					{uploads.value.map((one) => (
						<Progress key={one.id} one={one} />
					))}
				</ul>
			)}
			<Load from={files}>
				{(rows) =>
					rows.length === 0 ? (
						<Empty icon="file" title="No files yet">
							{can("member") && "Upload one above. "}What a session writes to /mnt/session/outputs appears here too.
						</Empty>
					) : (
						<Table label="Files" columns={columns} rows={rows} rowKey={(file) => file.id} />
					)
				}
			</Load>
			<Pager of={files} />
			{deleting && (
				<FormDialog
					title="Delete this file?"
					submit="Delete"
					danger
					onSubmit={() => remove(deleting)}
					onClose={() => setDeleting(undefined)}
				>
					<p>
						<strong>
							<Visible text={deleting.filename} />
						</strong>{" "}
						is deleted for good. Sessions that were given it keep their copy.
					</p>
				</FormDialog>
			)}
		</Page>
	);
}

const day = 24 * 3600;
const lives = [
	{ value: "", label: "Until deleted" },
	{ value: `${day}`, label: "For a day" },
	{ value: `${7 * day}`, label: "For a week" },
	{ value: `${90 * day}`, label: "For 90 days" },
];

function DropZone() {
	const [life, setLife] = useState("");
	const [over, setOver] = useState(false);
	// The whole window takes a drop, since the browser would otherwise leave the console to show the file.
	useEffect(() => {
		const stop = new AbortController();
		for (const type of ["dragover", "dragleave", "drop"] as const) {
			const handle = (event: DragEvent) => {
				if (!event.dataTransfer?.types.includes("Files")) return;
				event.preventDefault();
				setOver(type === "dragover");
				if (type === "drop") upload([...event.dataTransfer.files], life);
			};
			addEventListener(type, handle, { signal: stop.signal });
		}
		return () => stop.abort();
	}, [life]);
	return (
		<div class={classes("files-drop", over && "over")}>
			<PickButton primary icon="upload" multiple onPick={(files) => upload(files, life)}>
				Upload files
			</PickButton>
			<span class="muted">or drop them here. Each may have 500 MiB.</span>
			<SelectField label="Keep them" value={life} options={lives} onChange={setLife} />
		</div>
	);
}

function Progress({ one }: { one: Upload }) {
	const retry = () => {
		drop(one);
		upload([one.file], one.life);
	};
	return (
		<li>
			{one.error ? <Icon name="alert" /> : <span class="spinner" />}
			<div>
				<Visible text={one.file.name} /> <span class="muted">{formatBytes(one.file.size)}</span>
				{one.error && (
					<p class="field-error" role="alert">
						{one.error}
					</p>
				)}
			</div>
			{one.error && <Button small variant="ghost" icon="refresh" label={`Try ${one.file.name} again`} onClick={retry} />}
			<Button
				small
				variant="ghost"
				icon="close"
				label={`${one.error ? "Dismiss" : "Stop uploading"} ${one.file.name}`}
				onClick={() => drop(one)}
			/>
		</li>
	);
}
