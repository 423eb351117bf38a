import { Client, Connection, WorkflowNotFoundError, type ClientInterceptors } from '@temporalio/client';
import { UsageError } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';
import { trustingIntermediates } from './credentials.js';
import { explainHandshake } from './handshake.js';
import type { TemporalSettings } from './settings.js';

/** How long each attempt to connect may take. One connection that hangs says little about the next. */
export const CONNECT_TIMEOUTS_MS = [5 * SECOND, 10 * SECOND, 15 * SECOND];

export const GRPC = {
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  unavailable: 14,
  unauthenticated: 16,
} as const;

/** The gRPC status at the bottom of an SDK error. */
export function grpcFailure(error: unknown): { code: number; details: string } | undefined {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    const { code, details } = cause as { code?: unknown; details?: unknown };
    if (typeof code === 'number') return { code, details: String(details) };
  }
  return undefined;
}

/** Undefined if Temporal does not have the workflow, or has it closed where it must be open. */
export function unlessNotFound<Result>(request: Promise<Result>): Promise<Result | undefined> {
  return request.catch((error: unknown) => {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  });
}

export interface Temporal {
  settings: TemporalSettings;
  connection: Connection;
  client: Client;
}

/** A gateway may quote what it turns down. */
export function withoutKey(message: string, { connection: { apiKey } }: TemporalSettings): string {
  return apiKey ? message.replaceAll(apiKey, '(the API key)') : message;
}

/** Undefined if the server may only be slow. */
async function explainFailure(
  { address, namespace, connection }: TemporalSettings,
  error: unknown,
): Promise<string | undefined> {
  const { code, details = '' } = grpcFailure(error) ?? {};
  if (code === GRPC.notFound) return `Temporal at ${address} has no namespace "${namespace}".`;
  if (code === GRPC.unauthenticated || code === GRPC.permissionDenied) {
    const advice = connection.apiKey
      ? `Check the API key, and that it may use the namespace "${namespace}".`
      : `No API key was given (TEMPORAL_API_KEY), and the namespace is "${namespace}".`;
    return `Temporal at ${address} denies access: ${details.replace(/\.$/, '')}. ${advice}`;
  }
  const cause = await explainHandshake(trustingIntermediates(connection));
  return cause && `Cannot reach Temporal at ${address}: ${cause}.`;
}

interface Connecting {
  interceptors?: ClientInterceptors;
  /** Called before a second attempt. */
  onSlow?: () => void;
}

/** Connects, and checks that the namespace exists. */
export async function connectTemporal(
  settings: TemporalSettings,
  { interceptors, onSlow }: Connecting = {},
): Promise<Temporal> {
  const { address, namespace } = settings;
  const channelArgs = {
    // A restarted server should be found again in seconds, and loopback never goes through a proxy.
    'grpc.max_reconnect_backoff_ms': 2 * SECOND,
    ...(/^(127\.|localhost)/.test(address) && { 'grpc.enable_http_proxy': 0 }),
    // A run hands over once its history has passed gRPC's default, and the server sends that in one page.
    'grpc.max_receive_message_length': 64 * 1024 * 1024,
    // Each attempt gets a socket of its own.
    'grpc.use_local_subchannel_pool': 1,
  };
  let details = 'no answer';
  for (const [attempt, connectTimeout] of CONNECT_TIMEOUTS_MS.entries()) {
    if (attempt === 1) onSlow?.();
    const connection = Connection.lazy({ ...trustingIntermediates(settings.connection), channelArgs, connectTimeout });
    try {
      await connection.ensureConnected();
      await connection.withDeadline(Date.now() + connectTimeout, () =>
        connection.workflowService.describeNamespace({ namespace }),
      );
      return { settings, connection, client: new Client({ connection, namespace, interceptors }) };
    } catch (error) {
      await connection.close();
      const explanation = await explainFailure(settings, error);
      if (explanation) throw new UsageError(withoutKey(explanation, settings));
      details = grpcFailure(error)?.details ?? 'no answer';
    }
  }
  throw new UsageError(
    withoutKey(`Cannot reach Temporal at ${address}: ${details}. Check the address, or use --local.`, settings),
  );
}

/** What the temporal CLI needs on its command line to reach the same place. */
export function temporalFlags({ address, namespace }: TemporalSettings): string[] {
  return ['--address', address, ...(namespace === 'default' ? [] : ['--namespace', namespace])];
}
