import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ApplicationFailure } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { RawObject, RawWithData } from '../../clients/kubernetes/raw.js';
import { getRaw, listAll } from '../../clients/kubernetes/read.js';
import type { Kube, KubeRequest } from '../../clients/kubernetes/transport.js';
import { createObject, deletePinned, putAsRead } from '../../clients/kubernetes/write.js';
import { handOverPages, type Destination } from '../../clients/temporal/start.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { PREFIX } from '../../model/kubernetes/markers.js';
import type { Address, ObjectIdentity } from '../../model/kubernetes/objects.js';
import { hashOf } from '../../model/plan/digest.js';
import { pageId } from '../../model/plan/plan.js';
import { withValue } from '../../model/replace/manifest.js';
import type { Body, StoredManifest } from '../../model/replace/protocol.js';
import { parseJson } from '../../model/text/json.js';
import { BROKEN_PLAN, closePage, readPageInput } from '../temporal/pages.js';
import { untilUnraced } from './assess.js';

const STAGED_LABEL = `${PREFIX}staged`;
/** The label's value until a workflow is known to have the copy. */
const PENDING = 'pending';
const STAGED_FOR = `${PREFIX}staged-for`;
const PAGE_CHARACTERS = 256_000;
const CLAIMS_AT_ONCE = 8;

/** The workflow that a copy is made for, and what that is to do to which Secret. */
const purposeSchema = z.object({
  workflowId: z.string(),
  name: z.string(),
  action: z.enum(['create', 'update', 'recreate']),
  uid: z.string().optional(),
});
export type Purpose = z.infer<typeof purposeSchema>;

function pack(manifest: Body): string {
  return gzipSync(JSON.stringify(manifest)).toString('base64');
}

/** Undefined for anything else than a packed manifest. The parser's own message would quote it. */
function unpack(text: string): Body | undefined {
  try {
    return JSON.parse(gunzipSync(Buffer.from(text, 'base64')).toString()) as Body;
  } catch {
    return undefined;
  }
}

/** A new place for the copy of a Secret's manifest: beside it, where it has the same readers and encryption. */
export function stagingAddress({ namespace }: Address): Address {
  return { type: TYPES.secret, namespace, name: `teardown-replace-${randomBytes(6).toString('hex')}` };
}

export async function stageManifest(
  kube: Kube,
  address: Address,
  manifest: Body,
  { purpose, dryRun }: { purpose?: Purpose; dryRun?: boolean },
): Promise<StoredManifest> {
  const body = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: {
      name: address.name,
      labels: { [STAGED_LABEL]: PENDING },
      annotations: { [STAGED_FOR]: JSON.stringify(purpose ?? {}) },
    },
    type: `${PREFIX}manifest`,
    immutable: true,
    data: { manifest: pack(manifest) },
  };
  const { metadata } = await createObject(kube, address, body, { dryRun });
  return { staged: { ...address, uid: metadata.uid } };
}

/** Marks copies as a workflow's, so that none is taken for abandoned. Says whether they are all still there. */
export async function claimCopies(kube: Kube, copies: readonly ObjectIdentity[]): Promise<boolean> {
  async function claim(copy: ObjectIdentity): Promise<boolean> {
    const secret = await getRaw<RawObject & Body>(kube, copy);
    if (secret?.metadata.uid !== copy.uid) return false;
    // The documented rights have update, and not patch.
    if (secret.metadata.labels?.[STAGED_LABEL] === PENDING)
      await putAsRead(kube, copy, withValue(secret, ['metadata', 'labels', STAGED_LABEL], 'true'));
    return true;
  }
  return (await pLimit(CLAIMS_AT_ONCE).map(copies, (copy) => untilUnraced(() => claim(copy)))).every(Boolean);
}

interface PendingCopy {
  copy: ObjectIdentity;
  resourceVersion: string;
  purpose: Purpose;
}

/** The copies that nobody has claimed in `ageMs`, by the cluster's clock. */
export async function listPendingCopies(
  kube: Kube,
  namespace: string | undefined,
  ageMs: number,
): Promise<PendingCopy[]> {
  let now = NaN;
  const onHeaders: KubeRequest['onHeaders'] = ({ date = '' }) => (now = Date.parse(date));
  const timed: Kube = { ...kube, request: (request) => kube.request({ ...request, onHeaders }) };
  const collection = { type: TYPES.secret, namespace, labelSelector: `${STAGED_LABEL}=${PENDING}` };
  const listed = await listAll(timed, collection, ({ metadata }) => metadata);
  return listed.flatMap(({ namespace, name, uid, resourceVersion, creationTimestamp, annotations }) => {
    const purpose = purposeSchema.safeParse(parseJson(annotations?.[STAGED_FOR])).data;
    const copy = { type: TYPES.secret, namespace, name, uid };
    return purpose && now - Date.parse(creationTimestamp) > ageMs ? [{ copy, resourceVersion, purpose }] : [];
  });
}

/** Goes by the name, since the reply that had the UID may have been lost. */
export async function unstageManifest(kube: Kube, address: Address): Promise<void> {
  const copy = await getRaw(kube, address, false);
  if (copy?.metadata.labels?.[STAGED_LABEL]) await deleteCopy(kube, { ...address, uid: copy.metadata.uid });
}

export async function deleteCopy(kube: Kube, copy: ObjectIdentity, resourceVersion?: string): Promise<void> {
  try {
    await deletePinned(kube, copy, { resourceVersion });
  } catch (error) {
    if (classify(error).class !== 'done' && !isWaiting(error, 'conflict')) throw error;
  }
}

export async function readStaged(kube: Kube, staged: Address & { uid?: string }): Promise<Body | undefined> {
  const secret = await getRaw<RawWithData>(kube, staged);
  return secret && secret.metadata.uid === (staged.uid ?? secret.metadata.uid)
    ? unpack(secret.data?.manifest ?? '')
    : undefined;
}

/** Hands a large manifest to page workflows. They expire unless a workflow with the request's digest is open. */
export async function pageManifest(client: Client, destination: Destination, manifest: Body): Promise<StoredManifest> {
  const text = pack(manifest);
  const digest = hashOf(manifest);
  const pieces = Array.from({ length: Math.ceil(text.length / PAGE_CHARACTERS) }, (_, index) => ({
    page: [],
    text: text.slice(index * PAGE_CHARACTERS, (index + 1) * PAGE_CHARACTERS),
  }));
  const { pagePrefix } = await handOverPages(client, destination, digest, pieces);
  return { pageIds: pieces.map((_, index) => pageId(pagePrefix, index)), digest };
}

/** Undefined when the manifest is no longer where it was put. */
export async function loadManifest(kube: Kube, client: Client, stored: StoredManifest): Promise<Body | undefined> {
  if ('inline' in stored) return stored.inline;
  if ('staged' in stored) return readStaged(kube, stored.staged);
  try {
    const pages = await Promise.all(stored.pageIds.map((id) => readPageInput(client, id)));
    const manifest = unpack(pages.map(({ text }) => text).join(''));
    return manifest && hashOf(manifest) === stored.digest ? manifest : undefined;
  } catch (error) {
    if (error instanceof ApplicationFailure && error.type === BROKEN_PLAN) return undefined;
    throw error;
  }
}

export async function discardManifest(kube: Kube, client: Client, stored: StoredManifest): Promise<void> {
  if ('pageIds' in stored) await Promise.all(stored.pageIds.map((id) => closePage(client, id, undefined)));
  if ('staged' in stored) await deleteCopy(kube, stored.staged);
}
