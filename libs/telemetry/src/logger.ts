import pino from 'pino';

export type Logger = pino.Logger;

/** JSON lines on stderr. Callers pass named fields only, never a body or a set of headers. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // pino's own serializer copies every property, and some libraries hang a command's arguments on their errors.
      serializers: {
        err: (error: Partial<Error>) => ({ type: error.name, message: error.message, stack: error.stack }),
      },
    },
    pino.destination({ fd: process.stderr.fd, sync: true }),
  );
}
