import { changeToken, storedToken, tryToken } from "../api/client";
import { useAction } from "../api/load";
import { useTitle } from "../lib/route";
import { Logo } from "../ui/icon";
import { Field, valuesOf } from "./form";
import { ActionError } from "./loaded";

export function SignIn() {
  const { busy, error, run } = useAction();
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <form
        class="card padded"
        onSubmit={(event) => {
          const value = valuesOf(event);
          run(async () => {
            await tryToken(value("token"));
            changeToken(value("token"), value("remember") !== "");
          });
        }}
      >
        <h1 class="line">
          <Logo /> Sign in to torchdog
        </h1>
        <p class="muted">
          {storedToken() ? "Your token is no longer valid." : "This server needs a token."} One is
          made on its machine with <code>torchdog-server token create NAME --role admin</code>, or
          with <code>--role read</code> to change nothing.
        </p>
        <Field label="Token">
          <input
            name="token"
            type="password"
            placeholder="tdog_…"
            pattern="\s*[!-~]+\s*"
            required
            autofocus
          />
        </Field>
        <label class="line">
          <input name="remember" type="checkbox" /> Stay signed in on this computer
        </label>
        <ActionError error={error} />
        <button class="primary" disabled={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
