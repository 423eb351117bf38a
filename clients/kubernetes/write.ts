import { TYPES } from '../../model/kubernetes/kinds.js';
import {
  refOf,
  serverUid,
  type Address,
  type LiveObject,
  type ObjectIdentity,
} from '../../model/kubernetes/objects.js';
import type { Body } from '../../model/replace/protocol.js';
import type { RawObject } from './raw.js';
import { METADATA, pathOf } from './read.js';
import type { Kube } from './transport.js';

export interface DeleteOptions {
  /** Delete only the object as it was when it was checked. */
  resourceVersion?: string;
  gracePeriodSeconds?: number;
  dryRun?: boolean;
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

/** The product's only DELETE. It cannot be sent without a UID. Says whether the server reports the object as gone. */
export async function deletePinned(kube: Kube, object: ObjectIdentity, options: DeleteOptions = {}): Promise<boolean> {
  const { resourceVersion, gracePeriodSeconds, dryRun, propagationPolicy = 'Background' } = options;
  const reply = await kube.request<Partial<RawObject>>({
    method: 'DELETE',
    path: pathOf(object),
    // The receipt has to learn of a forced deletion, and a second try would only find the pod gone.
    repeatable: gracePeriodSeconds === undefined,
    body: {
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      preconditions: { uid: serverUid(object), resourceVersion },
      propagationPolicy,
      gracePeriodSeconds,
      ...(dryRun && { dryRun: ['All'] }),
    },
  });
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers = [] } = reply.metadata ?? {};
  // Pods and a few other kinds answer with their last state in place of a Status.
  return !deletionTimestamp || (deletionGracePeriodSeconds === 0 && finalizers.length === 0);
}

type Trial = Pick<DeleteOptions, 'dryRun'>;

function writeQuery(dryRun: boolean | undefined): Record<string, string | undefined> {
  // Without this the server drops a misspelt field in silence.
  return { fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
}

export function createObject(
  kube: Kube,
  { type, namespace }: Address,
  body: Body,
  { dryRun }: Trial = {},
): Promise<RawObject> {
  return kube.request({
    method: 'POST',
    path: pathOf({ type, namespace }),
    query: writeQuery(dryRun),
    body,
    repeatable: dryRun,
  });
}

/** The body carries the UID and version that were read, so this fails with a conflict if the object has changed. */
export function putAsRead(kube: Kube, address: Address, body: Body, { dryRun }: Trial = {}): Promise<Body> {
  return kube.request({ method: 'PUT', path: pathOf(address), query: writeQuery(dryRun), body, repeatable: dryRun });
}

export interface MergePatch {
  metadata?: { finalizers?: readonly string[] } & Partial<
    Record<'labels' | 'annotations' | 'ownerReferences' | 'managedFields', object>
  >;
  [field: string]: unknown;
}

/** The product's only PATCH. It fails with a conflict if the object has changed at all since it was read. */
export async function patchAsRead(
  kube: Kube,
  object: Pick<LiveObject, keyof ObjectIdentity | 'resourceVersion'>,
  patch: MergePatch,
  { subresource, dryRun }: { subresource?: 'status'; dryRun?: boolean } = {},
): Promise<void> {
  await kube.request({
    method: 'PATCH',
    path: [pathOf(object), subresource].filter(Boolean).join('/'),
    query: { dryRun: dryRun ? 'All' : undefined },
    accept: METADATA,
    contentType: 'application/merge-patch+json',
    body: {
      ...patch,
      metadata: { ...patch.metadata, uid: serverUid(object), resourceVersion: object.resourceVersion },
    },
  });
}

export const EVENT_SOURCE = 'durable-teardown';

export interface EventFields {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Events are a courtesy. Nothing depends on one, so a failure to write it is ignored. */
export async function postEvent(kube: Kube, object: ObjectIdentity, notice: EventFields): Promise<void> {
  const now = new Date().toISOString();
  await kube
    .request({
      method: 'POST',
      path: pathOf({ type: TYPES.event, namespace: object.namespace ?? 'default' }),
      body: {
        metadata: { generateName: `${EVENT_SOURCE}-` },
        involvedObject: refOf(object),
        source: { component: EVENT_SOURCE },
        firstTimestamp: now,
        lastTimestamp: now,
        count: 1,
        ...notice,
      },
    })
    .catch(() => undefined);
}
