// Gives the built command an input past each stated limit, under a capped heap, and times the refusal.
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';

const HEAP_MB = 512;
const TURNOUT = join(__dirname, '../../dist/turnout.js');
const folder = mkdtempSync(join(tmpdir(), 'turnout-refusals-'));
let files = 0;

/** Each part is text, or text and how often it repeats. Gzip members may follow each other, so a bomb is quick to make. */
function write(pack, ...parts) {
  const path = join(folder, `input-${files++}`);
  for (const [text, times = 1] of parts.map((part) => [part].flat())) {
    const bytes = pack(text);
    for (let time = 0; time < times; time++) appendFileSync(path, bytes);
  }
  return path;
}
const plain = (...parts) => write(Buffer.from, ...parts);
const trace = (...parts) => ['trace', 'inspect', write(gzipSync, ...parts)];
const config = (...parts) => ['config', 'check', plain(...parts)];
const timing = (path) => ['replay', plain(ROW), '--timing', path];
const mega = (text, times) => [text.repeat(2 ** 20 / text.length), times];
const range = (length, make) => Array.from({ length }, (_, index) => make(index));

const ROW = '{"hash_ids":[1],"output_length":1}\n';
const HEAD = '{"id":"p","block_size":8,"hash_id_scope":"local","requests":[';
const call = (t, hash_ids, tokens = 8) =>
  JSON.stringify({ type: 's', t, model: 'm', in: tokens, out: 99, api_time: 1, hash_ids });
const play = (calls) => `${HEAD}${calls}]}\n`;
const rounds = (streams) => play([0, 2].flatMap((t) => range(streams, (stream) => call(t, [0, stream]))));
const levels = (line) => range(40, (level) => `l${level + 1}: &l${level + 1} ${line(`*l${level}`)}\n`).join('');

const CASES = {
  'trace: one endless line, 4 GiB': [() => trace('{"a":"', mega('你abcde', 4096)), 'does not end within'],
  'trace: 4 GiB of line ends': [() => trace(ROW, mega('\n', 4096)), 'no object starts within'],
  'trace: 100 MiB of [': [() => trace('{"requests":', mega('[', 100), '}'), 'levels deep'],
  'trace: 50 million empty objects in one': [() => trace(HEAD, mega('{}, ', 200), '{}]}'), 'holds more than'],
  'trace: 10 million numbers as requests': [() => trace(HEAD, mega('1,', 20), '1]}'), 'at most 100000'],
  'trace: 10 million hashes in a row': [
    () => trace('{"output_length":1,"hash_ids":[', mega('1,', 20), '1]}'),
    'a prompt has more',
  ],
  'trace: an id of 20 MiB': [() => trace('{"id":"', mega('x', 20), play(call(0)).slice(8)), '1024'],
  'trace: 50 million rows': [() => trace([ROW.repeat(50_000), 1000]), 'more than 5000000 requests'],
  'trace: 50 million requests in plays': [
    () => trace([play(range(5000, (t) => call(t, [1]))), 10_000]),
    'more than 5000000 requests',
  ],
  'trace: 100,001 requests in a play': [() => trace(play(range(100_001, (t) => call(t)))), '100000'],
  'trace: 5,001 streams': [() => trace(rounds(5001)), 'unrelated conversations'],
  'trace: 25 million edges in a play': [() => trace(rounds(5000)), 'a play has more than 1000000 edges'],
  'trace: 80 million edges in plays': [() => trace([rounds(900), 100]), 'more than 20000000 edges'],
  'trace: 2^32 tokens in a prompt': [() => trace(play(call(0, [], 2 ** 32))), 'Too big'],
  'trace: 2^24 blocks in a play of 600 bytes': [
    () => trace(play(range(8, (t) => call(t, [], 2 ** 24)))),
    'a play has more',
  ],
  'trace: 2^28 distinct blocks in plays': [
    () => trace([play(call(0, [], 2 ** 24)), 128]),
    'more than 134217728 distinct',
  ],
  'config: an endless file': [() => ['config', 'check', '/dev/zero'], 'larger than 4 MiB'],
  'config: 4 MB of [': [() => config('a: ', '['.repeat(4e6)), 'YAML tokens'],
  'config: 120,000 levels': [() => config('a: ', '['.repeat(12e4), ']'.repeat(12e4)), ':1: '],
  'config: 240,000 syntax errors': [() => config('a: 1\n', ']\n'.repeat(24e4)), ':2: '],
  'config: 80,000 unknown keys': [() => config(range(8e4, (key) => `k${key}: 1\n`).join('')), 'unknown key'],
  'config: 10,000 misspelt workers': [() => config('workers:\n', '- uri: x\n'.repeat(1e4)), 'unknown key'],
  'config: an alias bomb': [
    () =>
      config(
        'l0: &l0 x\n',
        levels((alias) => `[${alias}, ${alias}]`),
      ),
    'aliases expanded',
  ],
  'config: a merge bomb': [
    () =>
      config(
        'l0: &l0 {}\n',
        levels((alias) => `{ <<: [${alias}, ${alias}] }`),
      ),
    'aliases expanded',
  ],
  'settings: 2^28 slots': [
    () => ['replay', plain(ROW), '--config', plain('backend: llamacpp\nworkers: 4096\nmax_sequences: 65536')],
    'slots over all workers',
  ],
  'timing: an endless file': [() => timing('/dev/zero'), 'larger than 1 MiB'],
  'timing: 500,000 levels': [() => timing(plain('{\n"prefill":', '['.repeat(5e5), ']'.repeat(5e5), '}')), 'prefill'],
  'timing: 500,000 points': [() => timing(plain(`{"prefill":[${'0,'.repeat(5e5)}0]}`)), 'at most 1000 points'],
  'timing: 1e308 ms': [() => timing(plain('{"prefill":[[0,0],[1,1e308]],"decode":[[0,0],[1,1]]}')), 'Too big'],
};

const costOf = ({ userCPUTime, systemCPUTime, maxRSS }) =>
  `${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s of CPU, ${Math.round(maxRSS / 1024)} MB resident`;
const reportPeak = plain(`process.on('exit', () => console.log(JSON.stringify(process.resourceUsage())));`);
try {
  for (const [name, [makeArgs, expected]] of Object.entries(CASES)) {
    if (!name.includes(process.argv[2] ?? '')) continue;
    const args = [`--max-old-space-size=${HEAP_MB}`, '--require', reportPeak, TURNOUT, ...makeArgs()];
    const { status, signal, stdout, stderr } = spawnSync(process.execPath, args, {
      encoding: 'utf8',
      timeout: 120_000,
    });
    const refused = status === 2 && stderr.includes(expected);
    console.log(
      name.padEnd(46),
      refused ? costOf(JSON.parse(stdout)) : `FAILED (${status ?? signal}) ${stderr.slice(0, 200)}`,
    );
    if (!refused) process.exitCode = 1;
  }
} finally {
  rmSync(folder, { recursive: true });
}
