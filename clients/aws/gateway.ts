import type { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { maskAws } from '../../model/aws/masking.js';
import type { AwsAccount, AwsSettings } from '../../model/aws/parameters.js';
import { MINUTE, SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { clip } from '../../model/text.js';
import { createPacer } from '../pacer.js';
import { createProxyAgent } from '../proxy-agent.js';
import { environmentHasProxy } from '../proxy.js';

export type Partition = AwsAccount['partition'];

/** A failed AWS call. Its message is masked, and it keeps nothing else of the SDK's error. */
export class AwsError extends Error {
  override readonly name = 'AwsError';
  constructor(
    readonly operation: string,
    /** Without the "Exception" that only some services add. */
    readonly code: string,
    detail: string,
  ) {
    super(clip(maskAws(`${operation}: ${code}: ${detail}`), 400));
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof AwsError && codes.includes(error.code);
}

/** The one way out to AWS: paced, patient with throttling, and masking its errors. */
export interface Gateway {
  call<Reply>(
    operation: string,
    signal: AbortSignal,
    send: (options: { abortSignal: AbortSignal }) => Promise<Reply>,
  ): Promise<Reply>;
}

// Throttling can come as HTTP 400, so only the code tells.
const THROTTLED = [
  'Throttling',
  'Throttled',
  'TooManyRequests',
  'RequestLimitExceeded',
  'RequestThrottled',
  'ConcurrentModification',
];
const THROTTLED_FOR_AT_MOST_MS = 30 * MINUTE;
const REQUEST_MS = 30 * SECOND;
const HICCUP_TRIES = 3;

/** A cleanup makes dozens of calls, all safe to repeat, and a stray failure of one should not cost it an attempt. */
function isHiccup(error: unknown): boolean {
  const { $metadata, code } = (error ?? {}) as { $metadata?: { httpStatusCode?: number }; code?: unknown };
  return ($metadata?.httpStatusCode ?? 0) >= 500 || code === 'ECONNRESET';
}

const REGIONS: Record<Partition, string> = {
  aws: 'us-east-1',
  'aws-us-gov': 'us-gov-west-1',
  'aws-cn': 'cn-northwest-1',
};

interface ClientSettings {
  region: string;
  maxAttempts: number;
  requestHandler?: { httpAgent: Agent; httpsAgent: Agent };
}

/** Temporal and the gateway own the retries, so the SDK has none. It does not read HTTPS_PROXY by itself. */
export function clientSettings(partition: Partition): ClientSettings {
  const settings = { region: REGIONS[partition], maxAttempts: 1 };
  if (!environmentHasProxy()) return settings;
  const agent = createProxyAgent({ timeout: REQUEST_MS });
  return { ...settings, requestHandler: { httpAgent: agent, httpsAgent: agent } };
}

/** Keeps one client for each partition, and with it the connections and the worker's credentials. */
export function perPartition<Client>(create: (settings: ClientSettings) => Client): (partition: Partition) => Client {
  const clients = new Map<Partition, Client>();
  return (partition) => {
    const client = clients.get(partition) ?? create(clientSettings(partition));
    clients.set(partition, client);
    return client;
  };
}

export function createGateway({ requestsPerSecond, probesPerSecond }: AwsSettings): Gateway {
  const probes = createPacer(probesPerSecond);
  const others = createPacer(requestsPerSecond);
  return {
    async call(operation, signal, send) {
      const deadline = Date.now() + THROTTLED_FOR_AT_MOST_MS;
      let hiccups = 0;
      for (let tries = 0; ; tries++) {
        await (operation === 'DescribeAccount' ? probes : others).turn();
        signal.throwIfAborted();
        try {
          // A call in flight is left to finish, so that the receipt knows what it did.
          return await send({ abortSignal: AbortSignal.timeout(REQUEST_MS) });
        } catch (cause) {
          const error = new AwsError(
            operation,
            cause instanceof Error ? cause.name.replace(/Exception$/, '') : 'Error',
            messageOf(cause),
          );
          const triesAgain = hasCode(error, ...THROTTLED)
            ? Date.now() <= deadline
            : isHiccup(cause) && ++hiccups < HICCUP_TRIES;
          if (!triesAgain) throw error;
          await sleep(Math.min(100 * 2 ** tries, 20 * SECOND) * (0.5 + Math.random()), undefined, { signal });
        }
      }
    },
  };
}
