// Loaded into a service. On SIGUSR2 it collects the garbage and prints what is still in use.
process.on('SIGUSR2', () => {
  globalThis.gc();
  // Buffers are freed a moment after the collection that found them dead.
  setTimeout(() => {
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    console.log(JSON.stringify({ liveBytes: heapUsed + external, handles: process.getActiveResourcesInfo().length }));
  }, 200);
});
