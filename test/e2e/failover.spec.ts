import { collectEvents, eventually, okJson, useSandbox } from '@turnout/test-support';
import { killEachInTurn, SERVICES, startPairs } from '../support/replicas';

const sandbox = useSandbox();

it('with two of each service, kill -9 of each in turn fails only what was open through it', async () => {
  const { nats, engines, pairs } = await startPairs(sandbox, ['--health-check-interval-secs', '1']);
  const events = await collectEvents(sandbox, nats, 'turnout.events.node.>');

  for (const { service, victim, deadAtMs, sent } of await killEachInTurn(pairs)) {
    const excused = ({ kind, ingress, startedAtMs, error }) =>
      startedAtMs < deadAtMs &&
      (ingress === victim || (service === 'engine-adapter' && kind === 'stream' && error.startsWith('200 ')));
    const failures = sent.filter((request) => request.error && !excused(request));
    expect(failures.map(({ kind, error }) => `${service}, ${kind}: ${error}`)).toEqual([]);
  }

  // The surviving adapter probes every engine, and the surviving discovery acts on what it finds.
  const [ingress] = pairs.ingress;
  for (const engine of engines.slice(1)) await engine.stop();
  await ingress.ready(1);

  const sorted = (nodes) => nodes.map(({ service }) => service).sort();
  const isDown = ({ status }) => status === 'DOWN';
  await eventually(async () => {
    const { nodes, node_count } = await okJson(ingress.get('/ha/status'));
    expect([node_count, sorted(nodes.filter(isDown))]).toEqual([10, SERVICES.toSorted()]);
    expect(sorted(events.map(({ data }) => data).filter(isDown))).toEqual(SERVICES.toSorted());
  });
});
