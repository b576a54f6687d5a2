// Preloaded into each service: on SIGUSR2 it collects its garbage and prints what is left.
process.on('SIGUSR2', () => {
  // The first collection only queues the release of buffers.
  globalThis.gc();
  globalThis.gc();
  console.log(JSON.stringify({ ...process.memoryUsage(), handles: process.getActiveResourcesInfo().length }));
});
