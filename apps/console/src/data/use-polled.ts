import { useEffect, useState } from 'preact/hooks';
import { type AdminApi, needsKey } from './api';

export interface Polled<Data> {
  /** The last good reply, which outlives later errors. */
  readonly data?: Data;
  readonly receivedAtMs?: number;
  readonly error?: Error;
}

/** Reads `path` at once and then every `intervalMs`, one request at a time. A hidden tab asks nothing. */
export function usePolled<Data>(api: AdminApi, path: string, intervalMs: number | 'once'): Polled<Data> {
  const [state, setState] = useState<Polled<Data>>({});
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    const later = (): void => {
      if (isCurrent && intervalMs !== 'once') timer = window.setTimeout(tick, intervalMs);
    };
    const tick = (): void => (document.hidden ? later() : void read());
    async function read(): Promise<void> {
      try {
        const data = await api.call<Data>('GET', path);
        if (isCurrent) setState({ data, receivedAtMs: Date.now() });
      } catch (error) {
        if (isCurrent) setState((last) => ({ ...last, error: error as Error }));
        if (needsKey(error as Error)) return;
      }
      later();
    }
    void read();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [api, path, intervalMs]);
  return state;
}
