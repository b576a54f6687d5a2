// Loaded into a service. On SIGUSR2 it collects the garbage and prints how many bytes are still in use.
process.on('SIGUSR2', () => {
  globalThis.gc();
  // Buffers are freed a moment after the collection that found them dead.
  setTimeout(() => {
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    console.log(`live ${heapUsed + external}`);
  }, 200);
});
