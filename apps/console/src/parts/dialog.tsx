import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Notice } from './basics';

interface Props {
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
  /** Offered beside Cancel. The dialog closes if it succeeds, and shows the error if not. */
  readonly action?: { readonly label: string; run(): Promise<unknown> };
}

/** The browser's own modal, which traps focus, closes on Escape and gives focus back. */
export function Dialog({ title, onClose, children, action }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<Error>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      {error && <Notice>{error.message}</Notice>}
      <div class="buttons">
        <button onClick={close}>{action ? 'Cancel' : 'Close'}</button>
        {action && (
          <button class="primary" onClick={() => void action.run().then(close, setError)}>
            {action.label}
          </button>
        )}
      </div>
    </dialog>
  );
}
