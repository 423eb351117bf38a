import { defaultPayloadConverter, type Headers, type Payload } from '@temporalio/common';

// What each kind of proof says, for the side that makes it and the side that checks it.

type Payloads = readonly Payload[] | null | undefined;
type Text = string | null | undefined;

export const PROOF = 'teardown-proof';

const base64 = (bytes?: Uint8Array | null): string => Buffer.from(bytes ?? []).toString('base64');
const contents = (payloads: Payloads): string[][] =>
  (payloads ?? []).map(({ metadata, data }) => [base64(metadata?.encoding), base64(data)]);

export function encode(values: readonly unknown[]): Payload[] {
  return values.map((value) => defaultPayloadConverter.toPayload(value));
}

export function withProof(headers: Headers | null | undefined, proof: string): Headers {
  return { ...headers, [PROOF]: defaultPayloadConverter.toPayload(proof) };
}

/** Whoever sent the payload, reading it cannot fail. */
export function readProof(payload: Payload | undefined): string {
  return Buffer.from(payload?.data ?? [])
    .toString()
    .slice(1, -1);
}

interface Start {
  workflowId: string;
  workflowType: Text;
  taskQueue: string;
}

/** `origin` is a nonce, the run that continues as this one, or a Schedule. */
export function startClaim(origin: string, { workflowId, workflowType, taskQueue }: Start, args: Payloads): unknown[] {
  return ['start', origin, workflowId, workflowType, taskQueue, contents(args)];
}

export function updateClaim(workflowId: string, updateId: Text, name: Text, args: Payloads): unknown[] {
  return ['update', workflowId, updateId, name, contents(args)];
}

interface Call {
  activityId?: Text;
  activityType?: Text;
  taskQueue?: Text;
}

export function activityClaim(runId: Text, { activityId, activityType, taskQueue }: Call, args: Payloads): unknown[] {
  return ['activity', runId, activityId, activityType, taskQueue, contents(args)];
}

export function answerClaim(
  kind: 'result' | 'heartbeat' | `failure:${string}`,
  runId: Text,
  activityId: Text,
  payloads: Payloads,
): unknown[] {
  return [kind, runId, activityId, contents(payloads)];
}
