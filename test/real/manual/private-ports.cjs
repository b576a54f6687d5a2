// Preloaded into a page's Node processes, so that the page has its fixed ports to itself. A listener gets a free port,
// and notes it in a file named after the one it asked for. Only what is noted there can be connected to.
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { Server, Socket } = require('node:net');
const { join } = require('node:path');

const { listen } = Server.prototype;
const { connect } = Socket.prototype;
const fileOf = (name) => join(process.env.MANUAL_PORTS, String(name));
const noted = (name) => (existsSync(fileOf(name)) ? Number(readFileSync(fileOf(name), 'utf8')) : undefined);

/** Node takes `(options, callback)` or `(port, host, callback)`, and hands either on as one array. */
function optionsOf(args) {
  const [first, second] = args.flat();
  return typeof first === 'object' ? first : { port: first, host: typeof second === 'string' ? second : undefined };
}
const callbackOf = (args) => args.flat().filter((argument) => typeof argument === 'function');

Server.prototype.listen = function (...args) {
  const options = optionsOf(args);
  this.prependOnceListener('listening', () => {
    const { port } = this.address();
    writeFileSync(fileOf(`.${port}`), String(port));
    renameSync(fileOf(`.${port}`), fileOf(Number(options.port) || port));
  });
  // A second listener on one port fails, as it would for a reader.
  return listen.call(this, { ...options, host: '127.0.0.1', port: noted(options.port) ?? 0 }, ...callbackOf(args));
};

Socket.prototype.connect = function (...args) {
  const options = optionsOf(args);
  const { host = 'localhost' } = options;
  const port = noted(options.port) ?? noted(`${options.port}.stand-in`);
  if (port && ['localhost', '127.0.0.1'].includes(host)) {
    return connect.call(this, { ...options, host: '127.0.0.1', port }, ...callbackOf(args));
  }
  this.connecting = true;
  const refusal = new Error(`this page has nothing at ${host}:${options.port}`);
  process.nextTick(() => this.destroy(Object.assign(refusal, { code: 'ECONNREFUSED' })));
  return this;
};
