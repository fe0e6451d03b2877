import { useId } from "preact/hooks";
import { Icon } from "../ui/index.ts";
import { setTheme, theme } from "./theme.ts";

const choices = [
	{ value: "system", label: "The system's theme", icon: "monitor" },
	{ value: "light", label: "Light", icon: "sun" },
	{ value: "dark", label: "Dark", icon: "moon" },
] as const;

export function ThemeSwitch() {
	const name = useId();
	return (
		<div class="segmented theme-switch" role="radiogroup" aria-label="Theme">
			{choices.map(({ value, label, icon }) => (
				<label key={value} title={label}>
					<input type="radio" name={name} aria-label={label} checked={theme.value === value} onChange={() => setTheme(value)} />
					<span>
						<Icon name={icon} size={14} />
					</span>
				</label>
			))}
		</div>
	);
}
