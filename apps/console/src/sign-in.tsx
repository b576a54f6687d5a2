import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Refused } from './data/api';
import { KEY_FIELD, Notice } from './parts/basics';

interface Props {
  readonly refusal: Error;
  readonly triedKey: boolean;
  readonly onKey: (key: string) => void;
}

export function SignIn({ refusal, triedKey, onKey }: Props): VNode {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    onKey(field.current?.value.trim() ?? '');
  };
  // A 403 has more to say: no admin key is set, or this one is for inference.
  const problem = (refusal as Refused).status === 403 ? refusal.message : triedKey && 'that is not the admin key';
  return (
    <main class="sign-in">
      <form class="panel fields" onSubmit={submit}>
        <h1>
          <img src="console/icon.svg" alt="" /> Turnout console
        </h1>
        <label>
          Admin key
          <input ref={field} required {...KEY_FIELD} />
        </label>
        {problem && <Notice>Refused: {problem}.</Notice>}
        <button class="primary">Open</button>
        <p class="muted">
          The key that the gateway was given as <code>--admin-key</code>. It is kept until this tab closes.
        </p>
      </form>
    </main>
  );
}
