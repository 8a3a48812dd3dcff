// The frame around every page, and which page an address is.
import { useEffect, useErrorBoundary, useState } from "preact/hooks";

import { changeToken, needsSignIn, storedToken } from "../api/client";
import { focusFilter, listenToKeys, pressCopy } from "../lib/keys";
import { navigate, useAddress } from "../lib/route";
import { useStore } from "../lib/store";
import { ThemeButton } from "../ui/controls";
import { Icon, Logo } from "../ui/icon";
import { Dialog, Empty, Facts, Tabs } from "../ui/layout";
import { IncidentRoute } from "./incident";
import { Failure } from "./loaded";
import { MatrixPage } from "./matrix";
import { ProblemPage } from "./problem";
import { ProblemsPage } from "./problems";
import { QuarantinePage } from "./quarantine";
import { RunPage } from "./run";
import { RunnersPage } from "./runners";
import { RunsPage } from "./runs";
import { Search } from "./search";
import { SignIn } from "./sign_in";
import { TestPage } from "./test";

const SECTIONS = [
  { name: "Problems", href: "/", key: "p", paths: /^\/($|problems|incidents)/ },
  { name: "Matrix", href: "/matrix", key: "m", paths: /^\/matrix/ },
  { name: "Runs", href: "/runs", key: "r", paths: /^\/runs/ },
  { name: "Runners", href: "/runners", key: "n", paths: /^\/runners/ },
  { name: "Quarantine", href: "/quarantine", key: "q", paths: /^\/quarantine/ },
];

// The server has these routes too, in server/http/dashboard.cc.
function Route({ path }: { path: string }) {
  const [, section = "", name = ""] = path.split("/").map(decodeURIComponent);
  switch (name ? `${section}/*` : section) {
    case "":
      return <ProblemsPage />;
    case "problems/*":
      return <ProblemPage id={Number(name)} />;
    case "incidents/*":
      return <IncidentRoute id={Number(name)} />;
    case "matrix":
      return <MatrixPage />;
    case "runs":
      return <RunsPage />;
    case "runs/*":
      return <RunPage runKey={name} />;
    case "test":
      return <TestPage />;
    case "runners":
      return <RunnersPage />;
    case "quarantine":
      return <QuarantinePage />;
    default:
      return <Empty title="There is no such page" />;
  }
}

function Page({ path }: { path: string }) {
  const [error, retry] = useErrorBoundary() as [Error | undefined, () => void];
  return error ? <Failure error={error} retry={retry} /> : <Route path={path} />;
}

const Shortcuts = () => (
  <Facts
    of={[
      ["/", "Search"],
      ["f", "Filter this page"],
      ["j, k", "Next and previous row"],
      ["Enter", "Open the row"],
      ["c", "Copy the problem as an issue"],
      ...SECTIONS.map(({ name, key }): [string, string] => [`g then ${key}`, name]),
    ]}
  />
);

export function App() {
  const { pathname } = useAddress();
  const locked = useStore(needsSignIn);
  const [dialog, open] = useState<"search" | "keys">();
  const close = () => open(undefined);
  useEffect(() => {
    listenToKeys({
      ...Object.fromEntries(SECTIONS.map(({ key, href }) => [`g ${key}`, () => navigate(href)])),
      "/": () => open("search"),
      "?": () => open("keys"),
      f: focusFilter,
      c: pressCopy,
    });
  }, []);

  if (locked) return <SignIn />;
  return (
    <>
      <header class="top">
        <a class="brand" href="/">
          <Logo /> torchdog
        </a>
        <Tabs
          label="Sections"
          tabs={SECTIONS.map((section) => ({ ...section, current: section.paths.test(pathname) }))}
        />
        <div class="tools">
          <button class="search" onClick={() => open("search")}>
            <Icon name="search" /> Search <kbd aria-hidden="true">/</kbd>
          </button>
          <button
            class="quiet wide-only"
            aria-label="Keyboard shortcuts"
            onClick={() => open("keys")}
          >
            ?
          </button>
          <ThemeButton />
          {storedToken() && (
            <button class="quiet" onClick={() => changeToken(null)}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main tabIndex={-1}>
        <Page key={pathname} path={pathname} />
      </main>
      {dialog === "search" && <Search onClose={close} />}
      {dialog === "keys" && (
        <Dialog title="Keyboard shortcuts" onClose={close}>
          <Shortcuts />
        </Dialog>
      )}
    </>
  );
}
