// The shared styles come first, so that an area's own win.
import "./ui/tokens.css";
import "./ui/base.css";
import "./ui/ui.css";
import { render } from "preact";
import { resume } from "./shell/account.ts";
import { App } from "./shell/app.tsx";

void resume();
const root = document.getElementById("root");
if (root) render(<App />, root);
