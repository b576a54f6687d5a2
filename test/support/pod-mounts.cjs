// Preloaded into a service, so that it finds in POD_SECRETS_DIR what a kubelet mounts at a path that tests cannot write.
const fs = require('node:fs');

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

for (const name of ['accessSync', 'readFileSync']) {
  const original = fs[name];
  fs[name] = (path, ...rest) =>
    original(typeof path === 'string' ? path.replace(MOUNT, process.env.POD_SECRETS_DIR) : path, ...rest);
}
