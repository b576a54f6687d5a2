import { Sandbox } from '@turnout/test-support';
import { type Page, parsePage, readManual } from './pages';
import { stepsOf } from './steps';
import { followPage, isRun } from './terminal';

const PAGE_TIMEOUT_MS = 300_000;

async function follow(page: Page): Promise<void> {
  const sandbox = new Sandbox();
  await followPage(sandbox, page).finally(() => sandbox.close());
}

describe("the manual's commands", () => {
  const pages = readManual().filter(({ blocks }) => blocks.some(isRun));

  it('include those of the README', () => expect(pages[0].path).toBe('README.md'));

  it.concurrent.each(pages)('work as written in $path', follow, PAGE_TIMEOUT_MS);
});

describe('a page fails', () => {
  const page = (commands: string) => parsePage('page.md', `# Page\n\n\`\`\`sh\n${commands}\n\`\`\`\n`);

  it.each([
    ['on an exit status', 'false | cat\ntrue', /page.md:3: .*failed: /s],
    ['on an HTTP error', 'curl http://127.0.0.1:8000/v1/models\ncurl http://127.0.0.1:8000/nowhere', /error: 404/],
    ['on a variable that it never set', 'echo $NOBODYS_KEY', /unbound variable/],
    ['on a program that is not listed', 'git --version', /git: command not found/],
    ['on a gateway that it never started', 'turnout workers list', /failed: turnout workers list/],
    ['on two servers at one port', 'turnout sim-engine &\nturnout sim-engine', /in use|EADDRINUSE/],
  ])('%s', (_cause, commands, message) => expect(follow(page(commands))).rejects.toThrow(message));

  it.each([
    ['echo https://api.example.com/v1', 'not on loopback'],
    ['turnout serve\nturnout workers list', 'never ends'],
    ['turnout replay a.jsonl &', 'no known server'],
  ])('before it runs %j', (commands, message) => expect(() => stepsOf(commands)).toThrow(message));
});
