import { Command } from 'commander';
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';

const command = new Command('npm run fuzz --')
  .description('Runs the properties of every *.fuzz.spec.ts for longer than npm test does')
  .argument('[name]', 'only the files whose path holds this', '')
  .option('--seed <integer>', 'random by default', (text) => parseInt(text), randomInt(2 ** 31))
  .option('--secs <number>', 'time for each property', Number, 3)
  .parse();
const { seed, secs } = command.opts();
if (Number.isNaN(seed) || !(secs > 0)) command.error('--seed must be an integer, and --secs above 0');

console.log(`Fuzzing from --seed ${seed}`);
const files = `${command.processedArgs[0]}.*fuzz\\.spec\\.ts$`;
const { status } = spawnSync('jest', [files, '-i', `--testTimeout=${Math.ceil(secs + 120) * 1000}`], {
  stdio: 'inherit',
  env: { ...process.env, FUZZ_SEED: String(seed), FUZZ_SECS: String(secs) },
});
process.exit(status ?? 1);
