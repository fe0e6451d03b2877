const ring = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z";

/** Strokes on a grid of 24. */
const shapes = {
	agent: "M7 8h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3v-6a3 3 0 0 1 3-3zM12 8V4h2M9 13v2M15 13v2",
	alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.2",
	archive: "M3 5h18v4H3zM5 9v11h14V9M10 13h4",
	"arrow-down": "M12 5v14M6 13l6 6l6-6",
	"arrow-left": "M19 12H5M11 6l-6 6l6 6",
	"arrow-right": "M5 12h14M13 6l6 6l-6 6",
	"arrow-up": "M12 19V5M6 11l6-6l6 6",
	ban: `${ring}M5.7 5.7l12.6 12.6`,
	bell: "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 20.5h4",
	branch: "M6 4v16M6 15c0-5 12-1 12-8V4",
	chart: "M4 4v16h16M8 15l4-5l3 3l5-6",
	check: "M5 12.5l4.5 4.5L19 7",
	"chevron-down": "M6 9l6 6l6-6",
	"chevron-left": "M15 6l-6 6l6 6",
	"chevron-right": "M9 6l6 6l-6 6",
	clock: `${ring}M12 7v5l3 2`,
	close: "M6 6l12 12M18 6L6 18",
	copy: "M9 9h11v11H9zM5 15H4V4h11v1",
	download: "M12 4v11M7 11l5 5l5-5M5 20h14",
	edit: "M4 20l1-4.5L16.5 4L20 7.5L8.5 19zM14 6.5l3.5 3.5",
	environment: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
	external: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
	file: "M6 3h8l5 5v13H6zM14 3v5h5",
	folder: "M3 5h6l2 3h10v11H3z",
	globe: `${ring}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
	info: `${ring}M12 11v5M12 7.8v.2`,
	key: "M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM11.3 12.2L20 3.5M16.5 7l3 3",
	keyboard: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14.5h8",
	link: "M9.5 14.5l5-5M11 6.5l1.5-1.5a4.5 4.5 0 0 1 6.5 6.5L17.5 13M13 17.5L11.5 19A4.5 4.5 0 0 1 5 12.5L6.5 11",
	menu: "M4 7h16M4 12h16M4 17h16",
	monitor: "M3 5h18v11H3zM9 20h6M12 16v4",
	moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
	play: "M7 5l12 7l-12 7z",
	plus: "M12 5v14M5 12h14",
	refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5",
	search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
	send: "M12 19V5M6 11l6-6l6 6",
	session: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-4.5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
	shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6z",
	"sign-out": "M10 4H5v16h5M10 12h10M16 8l4 4l-4 4",
	skill: "M13 3L5 13.5h6L10.5 21L19 10.5h-6z",
	stop: "M7 7h10v10H7z",
	sun: "M12 8a4 4 0 1 0 0 8a4 4 0 0 0 0-8zM12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
	terminal: "M5 7l5 5l-5 5M13 17h6",
	trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
	upload: "M12 16V5M7 9l5-5l5 5M5 20h14",
	user: "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8zM4.5 20.5c1-6.5 14-6.5 15 0",
	vault: "M5 10h14v10H5zM8 10V7.5a4 4 0 0 1 8 0V10M12 14v2",
};

export type IconName = keyof typeof shapes;

/** Decoration: what it means must also be said in words. */
export function Icon({ name, size = 16 }: { name: IconName; size?: number }) {
	return (
		<svg class="icon" width={size} height={size} viewBox="0 0 24 24" aria-hidden="true">
			<path d={shapes[name]} />
		</svg>
	);
}
