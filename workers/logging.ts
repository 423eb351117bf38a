import { pino, destination, type Logger } from 'pino';

export type { Logger };

/** JSON lines on standard error. TEARDOWN_LOG_LEVEL overrides `level`. */
export function createLogger(level: 'info' | 'silent'): Logger {
  const wanted = process.env.TEARDOWN_LOG_LEVEL ?? '';
  return pino(
    {
      level: Object.hasOwn(pino.levels.values, wanted) ? wanted : level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ fd: 2, sync: true }),
  );
}

/** Node's own listener prints plain text, and the AWS SDK warns about Node 20. Only for a process that is ours. */
export function logProcessWarnings(log: Logger): void {
  process.removeAllListeners('warning').on('warning', ({ name, message }) => {
    log.warn({ warning: name }, message);
  });
}
