import { HeavyTurns } from '../../upstream/heavy-turns';
import { Gateway } from './gateway';

/** What happens, in order, to a workflow's request and to other work that comes up as its body is read. */
async function stepsFor(bodyBytes) {
  const [steps, bytes] = [[], Buffer.alloc(bodyBytes)];
  const read = () => {
    steps.push('read');
    setImmediate(() => steps.push('other work'));
    return { json: { bytes, heldBytes: bodyBytes } };
  };
  const workflows = { match: () => steps.push('parse'), serve: async () => ({ result: { kind: 'completed' } }) };
  const reporter = { open() {}, close() {} };
  const tenants = { checkAdapterFields() {} };
  const gateway = new Gateway({}, { read }, {}, {}, reporter, workflows, {}, tenants, new HeavyTurns());
  await gateway.handle({ api: { name: 'chat' }, body: bytes }, {});
  return steps;
}

it('lets other work run between reading a large body and parsing it for a workflow', async () => {
  expect(await stepsFor(2 ** 20)).toEqual(['read', 'other work', 'parse']);
});

it('does not make a small body wait', async () => {
  expect(await stepsFor(1000)).toEqual(['read', 'parse']);
});
