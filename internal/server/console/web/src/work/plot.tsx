import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount, plural } from "../ui/index.ts";
import { formatCost, formatMoment, type Interval, type Kind, kinds, roundMoments, type Series, ticks, tokensOf } from "./series.ts";

const left = 52;
const right = 8;
const bars = { top: 28, bottom: 218 };
const line = { top: 268, bottom: 338 };
/** A young session's few bars are not stretched across the page. */
const leastSlots = 12;

function useWidth() {
	const box = useRef<HTMLDivElement>(null);
	const [width, setWidth] = useState(0);
	useLayoutEffect(() => {
		const observer = new ResizeObserver(() => setWidth(box.current?.clientWidth ?? 0));
		if (box.current) observer.observe(box.current);
		return () => observer.disconnect();
	}, []);
	return [box, width] as const;
}

/** Tokens as stacked bars, and beneath them the cost so far. It is a slider over the intervals, so that arrow keys read them out. */
export function Plot({ series, shown, zoom }: { series: Series; shown: readonly Kind[]; zoom?: (into: Interval) => void }) {
	const [box, measured] = useWidth();
	const [chosen, choose] = useState<number>();
	const { data, interval_seconds: seconds } = series;
	const width = Math.max(measured, 200);
	const starts = data.map((one) => Date.parse(one.starts_at));
	const first = starts[0] ?? 0;
	const length = seconds * 1000;
	const slots = Math.max(leastSlots, ((starts.at(-1) ?? 0) - first) / length + 1);
	const slot = (width - left - right) / slots;
	const x = (i: number) => left + (((starts[i] ?? 0) - first) / length + 0.5) * slot;
	const thickness = Math.max(1, Math.min(36, slot * 0.76));

	let sum = 0;
	const spent = data.map((one) => {
		sum += one.cost_usd ?? 0;
		return sum;
	});
	const priced = sum > 0 && data.every((one) => one.cost_usd !== null);
	const bottom = priced ? line.bottom : bars.bottom;
	const tokens = scale(ticks(Math.max(4, ...data.map((one) => tokensOf(one, shown))), 4), bars);
	const cost = scale(ticks(Math.max(sum, 0.0002), 2), line);
	const steps = `M${left} ${line.bottom}${spent.map((total, i) => `H${x(i)}V${cost.y(total)}`).join("")}H${x(data.length - 1) + slot / 2}`;

	const dated = new Date(first).toDateString() !== new Date(first + slots * length).toDateString();
	const labels = roundMoments(first, first + (slots - 1) * length, Math.ceil((dated ? 120 : 70) / slot) * seconds)
		.map((moment) => ({ moment, x: left + ((moment - first) / length + 0.5) * slot }))
		.filter((label) => label.x < width - (dated ? 46 : 26));

	const at = Math.min(chosen ?? data.length, data.length - 1);
	const current = data[at];
	function nearest(event: MouseEvent): number {
		const pointer = event.clientX - (box.current?.getBoundingClientRect().left ?? 0);
		return data.reduce((best, _, i) => (Math.abs(x(i) - pointer) < Math.abs(x(best) - pointer) ? i : best), 0);
	}
	function onKeyDown(event: KeyboardEvent) {
		const to = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: data.length - 1 }[event.key];
		if (event.key === "Enter" && current) zoom?.(current);
		if (to === undefined) return;
		event.preventDefault();
		choose(Math.max(0, Math.min(to, data.length - 1)));
	}
	if (!current) return null;
	const when = formatMoment(Date.parse(current.starts_at), seconds, true);
	const figures = kinds.map((kind) => `${kind.name} ${current[kind.key].toLocaleString("en")}`);
	return (
		<>
			<div
				ref={box}
				class="work-plot"
				role="slider"
				tabIndex={0}
				aria-label="Tokens over time"
				aria-valuemin={1}
				aria-valuemax={data.length}
				aria-valuenow={at + 1}
				aria-valuetext={[when, ...figures, formatCost(current.cost_usd)].join(", ")}
				onKeyDown={onKeyDown}
				onFocus={() => choose(at)}
				onPointerMove={(event) => choose(nearest(event))}
				onPointerDown={(event) => choose(nearest(event))}
				onDblClick={() => zoom?.(current)}
			>
				<svg viewBox={`0 0 ${width} ${bottom + 24}`} height={bottom + 24} aria-hidden="true">
					{chosen !== undefined && <rect class="work-chosen" x={x(at) - slot / 2} width={slot} y={bars.top} height={bottom - bars.top} />}
					<Axis title="Tokens" {...tokens} width={width} format={formatCount} />
					{data.map((one, i) =>
						shown.map((kind, k) => {
							const base = tokensOf(one, shown.slice(0, k));
							const top = tokens.y(base + one[kind.key]);
							const key = one.starts_at + kind.key;
							return <rect key={key} class={kind.class} x={x(i) - thickness / 2} width={thickness} y={top} height={tokens.y(base) - top} />;
						}),
					)}
					{priced && (
						<>
							<Axis title="Cost, added up" {...cost} width={width} format={formatCost} />
							<path class="work-area" d={`${steps}V${line.bottom}Z`} />
							<path class="work-line" d={steps} />
						</>
					)}
					{labels.map((label) => (
						<text key={label.moment} x={label.x} y={bottom + 18} text-anchor="middle">
							{formatMoment(label.moment, seconds, dated)}
						</text>
					))}
				</svg>
			</div>
			<div class="work-readout small number">
				<strong>{when}</strong>
				<span class="muted">{plural(current.requests, "request")}</span>
				{kinds.map((kind, k) => (
					<span key={kind.key}>
						<span class={`work-swatch ${kind.class}`} /> {figures[k]}
					</span>
				))}
				<span>{formatCost(current.cost_usd)}</span>
				{zoom && (
					<button type="button" class="button small" onClick={() => zoom(current)}>
						Zoom in
					</button>
				)}
			</div>
		</>
	);
}

function scale(values: number[], area: { top: number; bottom: number }) {
	return { values, top: area.top, y: (value: number) => area.bottom - (value / (values.at(-1) ?? 1)) * (area.bottom - area.top) };
}

function Axis(props: ReturnType<typeof scale> & { title: string; width: number; format(value: number): string }) {
	return (
		<g>
			<text class="work-title" x={0} y={props.top - 16}>
				{props.title}
			</text>
			{props.values.map((value) => (
				<g key={value}>
					<line x1={left} x2={props.width - right} y1={props.y(value)} y2={props.y(value)} />
					<text x={left - 8} y={props.y(value) + 4} text-anchor="end">
						{props.format(value)}
					</text>
				</g>
			))}
		</g>
	);
}
