// What an app is told of the page around it.
import { isDark } from "../shell/theme.ts";

export const leastHeight = 40;
/** An app never fills the transcript, so some of the card that names it is always in view. */
export const mostHeight = () => Math.min(600, Math.floor(innerHeight / 2));

/** The specification's variables, each with the console's token. */
const tokens = {
	"color-background-primary": "bg-raised",
	"color-background-secondary": "bg-sunken",
	"color-background-tertiary": "bg-hover",
	"color-background-inverse": "text",
	"color-background-info": "info-soft",
	"color-background-danger": "danger-soft",
	"color-background-success": "ok-soft",
	"color-background-warning": "warn-soft",
	"color-text-primary": "text",
	"color-text-secondary": "text-muted",
	"color-text-tertiary": "text-muted",
	"color-text-inverse": "bg",
	"color-text-info": "info",
	"color-text-danger": "danger",
	"color-text-success": "ok",
	"color-text-warning": "warn",
	"color-border-primary": "border-strong",
	"color-border-secondary": "border",
	"color-ring-primary": "accent",
	"font-sans": "font",
	"font-mono": "font-mono",
	"font-text-xs-size": "text-xs",
	"font-text-sm-size": "text-sm",
	"font-text-md-size": "text-md",
	"font-text-lg-size": "text-lg",
	"border-radius-sm": "radius-sm",
	"border-radius-md": "radius",
	"border-radius-lg": "radius-lg",
	"shadow-sm": "shadow-sm",
	"shadow-lg": "shadow-lg",
};

export function look() {
	const style = getComputedStyle(document.documentElement);
	const variables = Object.entries(tokens).map(([name, token]) => [`--${name}`, style.getPropertyValue(`--${token}`).trim()]);
	return { theme: isDark() ? "dark" : "light", styles: { variables: Object.fromEntries(variables) } };
}

export const room = (frame: HTMLElement) => ({ containerDimensions: { width: frame.clientWidth, maxHeight: mostHeight() } });

export const surroundings = () => ({
	displayMode: "inline",
	availableDisplayModes: ["inline"],
	locale: navigator.language,
	timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
	userAgent: "paddock-console",
	platform: "web",
	deviceCapabilities: { touch: navigator.maxTouchPoints > 0, hover: matchMedia("(hover: hover)").matches },
});
