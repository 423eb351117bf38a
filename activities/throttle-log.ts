import { pauseAfter } from '../clients/kubernetes/retry-after.js';
import type { Kube, KubeRequest } from '../clients/kubernetes/transport.js';

/** The 429s of one attempt that goes on after an error, and keeps only its text. */
export interface ThrottleLog {
  note: (error: unknown) => void;
  /** The same client, with every failed request noted. */
  watch(kube: Kube): Kube;
  /** The 429 that asks for the longest pause. */
  longest?: { error: unknown; pauseMs: number };
}

/** `record` outlives the attempt, and says whether any attempt has been throttled. */
export function createThrottleLog(record: { throttled?: boolean } = {}): ThrottleLog {
  const log: ThrottleLog = {
    note(error) {
      const pauseMs = pauseAfter(error);
      if (pauseMs === undefined) return;
      record.throttled = true;
      if (pauseMs > (log.longest?.pauseMs ?? 0)) log.longest = { error, pauseMs };
    },
    watch: (kube) => ({
      ...kube,
      request: <Reply>(request: KubeRequest) =>
        kube.request<Reply>(request).catch((error: unknown) => {
          log.note(error);
          throw error;
        }),
    }),
  };
  return log;
}
