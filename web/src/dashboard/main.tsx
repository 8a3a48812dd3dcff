import { render } from "preact";

import { startRouter } from "../lib/route";
import { restoreTheme } from "../ui/controls";
import { App } from "./app";

restoreTheme();
startRouter("path");
render(<App />, document.getElementById("root") ?? document.body);
