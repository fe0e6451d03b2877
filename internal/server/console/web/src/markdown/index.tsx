// Markdown from a model or a file, as elements. marked only splits the text: nothing here is ever parsed as HTML.
import "./markdown.css";
import type { MarkedToken, Token, Tokens } from "marked";
import { Component, type ComponentChildren, h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Button, CopyButton, Icon } from "../ui/index.ts";
import { decodeEntities, GrowingText } from "./lex.ts";

// Longer text waits for a click, so that one message cannot fill the document.
const foldAt = 30_000;
const deepest = 24;

export function Markdown({ text }: { text: string }) {
	const [limit, setLimit] = useState(foldAt);
	const growing = useMemo(() => new GrowingText(), []);
	const tokens = useMemo(() => growing.lex(text.slice(0, limit)), [text, limit]);
	return (
		<div class="markdown">
			{tokens.map((token, i) => (
				<TopLevel key={i} token={token} />
			))}
			{text.length > limit && (
				<Button small onClick={() => setLimit(limit * 4)}>
					Show more ({(text.length - limit).toLocaleString("en")} characters are left)
				</Button>
			)}
		</div>
	);
}

/** While a text grows, only its last blocks are drawn again. */
class TopLevel extends Component<{ token: Token }> {
	override shouldComponentUpdate(next: { token: Token }) {
		return next.token !== this.props.token;
	}

	override render() {
		return draw(this.props.token, 0);
	}
}

/** The address, if a link from content may lead there. */
export function safeAddress(address: string): string | undefined {
	try {
		const url = new URL(address);
		return ["http:", "https:", "mailto:"].includes(url.protocol) ? url.href : undefined;
	} catch {
		return undefined;
	}
}

/** A link from content. One that may not be followed stays as text. */
export function OutsideLink({ to, children }: { to: string; children: ComponentChildren }) {
	const address = safeAddress(to);
	if (!address) return <span title={to}>{children}</span>;
	return (
		<a href={address} title={address} target="_blank" rel="noopener noreferrer">
			{children}
		</a>
	);
}

function draw(any: Token, depth: number): ComponentChildren {
	if (depth > deepest) return any.raw;
	const token = any as MarkedToken;
	const all = (tokens: Token[]) => tokens.map((inner) => draw(inner, depth + 1));
	switch (token.type) {
		case "space":
		case "def":
			return null;
		case "paragraph":
			return <p>{all(token.tokens)}</p>;
		case "heading":
			// Its level is for the eye. In the page's outline it is one part of a message.
			return h("h2", { class: `markdown-h${Math.min(token.depth, 3)}` }, all(token.tokens));
		case "blockquote":
			return <blockquote>{all(token.tokens)}</blockquote>;
		case "hr":
			return <hr />;
		case "list": {
			const items = token.items.map((item) => <li class={item.task ? "markdown-task" : undefined}>{all(item.tokens)}</li>);
			return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
		}
		case "checkbox":
			return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "Not done"} />;
		case "code":
			return <Code text={token.text} language={token.lang?.split(/\s/)[0]} />;
		case "table":
			return <Table token={token} all={all} />;
		case "strong":
		case "em":
		case "del":
			return h(token.type, null, all(token.tokens));
		case "codespan":
			return <code>{token.text}</code>;
		case "br":
			return <br />;
		case "link":
			if (token.autolink) return <OutsideLink to={token.href}>{token.text}</OutsideLink>;
			return <OutsideLink to={decodeEntities(token.href)}>{token.tokens.length ? all(token.tokens.map(asText)) : token.href}</OutsideLink>;
		case "image":
			// Loading it would tell its host what the address says, which a model may have been led to write.
			return (
				<OutsideLink to={decodeEntities(token.href)}>
					<Icon name="external" size={13} /> Image{token.text && `: ${token.text}`}
				</OutsideLink>
			);
		case "html":
			return token.block ? <p class="markdown-literal">{token.raw.trimEnd()}</p> : token.raw;
		case "text":
			return token.tokens ? all(token.tokens) : decodeEntities(token.text);
		case "escape":
			return token.text;
		default:
			return token.raw;
	}
}

/** A link holds no other. */
const asText = (token: Token): Token => (token.type === "image" ? { type: "text", raw: token.raw, text: token.text || "Image" } : token);

function Code({ text, language }: { text: string; language?: string }) {
	return (
		<div class="markdown-code">
			<div class="markdown-code-head">
				<span class="truncate">{language}</span>
				<CopyButton text={text} label="Copy the code" />
			</div>
			{/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a keyboard must reach it */}
			<pre tabIndex={0}>{text}</pre>
		</div>
	);
}

function Table({ token, all }: { token: Tokens.Table; all(tokens: Token[]): ComponentChildren }) {
	const cell = ({ header, align, tokens }: Tokens.TableCell) =>
		h(header && tokens.length ? "th" : "td", { class: align ? `markdown-${align}` : undefined }, all(tokens));
	return (
		// biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a keyboard must reach it
		<div class="markdown-table" tabIndex={0}>
			<table>
				<thead>
					<tr>{token.header.map(cell)}</tr>
				</thead>
				<tbody>
					{token.rows.map((row) => (
						<tr>{row.map(cell)}</tr>
					))}
				</tbody>
			</table>
		</div>
	);
}
