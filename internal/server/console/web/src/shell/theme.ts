import { effect, signal } from "@preact/signals";

const themes = ["system", "light", "dark"] as const;
export type Theme = (typeof themes)[number];

const themeName = "paddock.setting.theme";

const stored = (): Theme => themes.find((name) => name === localStorage.getItem(themeName)) ?? "system";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(system.matches);
system.addEventListener("change", () => {
	systemIsDark.value = system.matches;
});

/** What the person has chosen. */
export const theme = signal(stored());
addEventListener("storage", () => {
	theme.value = stored();
});

export function setTheme(chosen: Theme): void {
	localStorage.setItem(themeName, chosen);
	theme.value = chosen;
}

/** What is shown. */
export const isDark = (): boolean => (theme.value === "system" ? systemIsDark.value : theme.value === "dark");

effect(() => {
	document.documentElement.dataset.theme = isDark() ? "dark" : "light";
});
