import {
  chatChunk,
  eventually,
  replyJson,
  type ScriptedEngine,
  type Service,
  sseEvent,
  startEvents,
} from '@turnout/test-support';

export const QUICK = ['--health-check-interval-secs', 0.2, '--drain-settle-secs', 0];

export async function call(gateway: Service, method: string, path: string, body?: unknown, headers = {}) {
  const reply = await fetch(gateway.url + path, {
    method,
    headers,
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  return { status: reply.status, headers: reply.headers, body: await reply.json() };
}

export const read = async (gateway: Service, path: string) => (await call(gateway, 'GET', path)).body;

/** Adds a worker, and waits until it is ready. */
export async function addWorker(gateway: Service, spec: object): Promise<string> {
  const { status, body } = await call(gateway, 'POST', '/workers', spec);
  expect([status, body.error]).toEqual([202, undefined]);
  await eventually(async () => expect(await read(gateway, body.location)).toMatchObject({ status: 'ready' }));
  return body.worker_id;
}

/** Answers this many more probes. Each keeps the settings that it began with. */
export function untilProbed(engine: ScriptedEngine, count: number): Promise<void> {
  return new Promise((resolve) => {
    engine.routes['/health'] = (response) => {
      replyJson(response, 200, {});
      if (--count === 0) resolve();
    };
  });
}

/** An engine's handler that starts a stream and leaves it open, and the function that ends it. */
export function heldStream() {
  const open = [];
  return {
    onPost({ response }) {
      open.push(response);
      startEvents(response).write(chatChunk('Hel'));
    },
    finish: () => open.splice(0).forEach((response) => response.end(chatChunk('lo', 'stop') + sseEvent('[DONE]'))),
  };
}
