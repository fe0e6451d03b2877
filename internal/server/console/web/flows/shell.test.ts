import { test } from "node:test";
import { inspect, open } from "./rig.ts";

test("the menu leads to each area", async (t) => {
	const page = await open(t, "");
	await page.getByRole("link", { name: "Agents" }).click();
	await page.getByRole("heading", { name: "Agents", exact: true }).waitFor();
	await inspect(page, "menu");
});
