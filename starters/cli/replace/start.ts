import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { assess, readWhole } from '../../../activities/replace/assess.js';
import { claimCopies, pageManifest, readStaged } from '../../../activities/replace/manifests.js';
import { startWithReport } from '../../../clients/temporal/start.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { approvalDigest, manifestsDigest } from '../../../model/replace/creation.js';
import { bundle, unbundle } from '../../../model/replace/keeping.js';
import {
  copiesOf,
  firstReport,
  REPLACE_WORKFLOW,
  type Replacement,
  type ReplaceRequest,
} from '../../../model/replace/protocol.js';
import { renderOutline } from '../../../model/report/dashboard.js';
import type { Report } from '../../../model/report/report.js';
import { stuckSettings } from '../../requests/deletion.js';
import { destinationOf, type Operation } from '../operation.js';
import { createCopies } from './copies.js';
import { sourceOf, type DesiredObject } from './desired-objects.js';
import { describeReplacePlan } from '../views/replacement.js';
import type { Intent, ReplacePlan } from './plan.js';

const INLINE_BYTES = 48_000;
const ALL_INLINE_BYTES = 256_000;

/** Whether an open replacement was started with these very manifests. */
export async function hasSameManifests(
  { cluster }: Operation,
  report: Report,
  desired: readonly DesiredObject[],
): Promise<boolean> {
  if (report.desired !== manifestsDigest(desired)) return false;
  const { kube } = cluster;
  const secrets = desired.filter(({ address }) => is(address, TYPES.secret));
  const verdicts = secrets.map(async ({ address, manifest }) => {
    const name = report.replacements?.find(({ object }) => describe(object) === describe(address))?.stagedIn;
    const staged = name === undefined ? undefined : await readStaged(kube, { ...address, name });
    if (staged) return isDeepStrictEqual(unbundle(staged).manifest, JSON.parse(JSON.stringify(manifest)));
    const live = await readWhole(kube, address);
    return !!live && (await assess(kube, address, manifest, live)).need === 'nothing';
  });
  return (await Promise.all(verdicts)).every(Boolean);
}

/** Puts the manifests where a worker finds them, and starts the workflow. Says whether this call started it. */
export async function startReplacement(
  op: Operation,
  plan: ReplacePlan,
  terms: Pick<ReplaceRequest, 'options' | 'cascade' | 'waitReady'>,
): Promise<boolean> {
  const { intents } = plan;
  const { kube } = op.cluster;
  const { client } = (await op.session()).temporal;
  const desired = manifestsDigest(intents);
  const confirmed = { ...terms, ...stuckSettings(op.flags) };
  let room = ALL_INLINE_BYTES;
  async function store(intent: Intent, heldFor: string): Promise<Replacement['manifest']> {
    const manifest = bundle(intent.manifest, intent.carried);
    const bytes = Buffer.byteLength(JSON.stringify(manifest));
    if (bytes > Math.min(room, INLINE_BYTES)) return pageManifest(client, { ...destinationOf(op), heldFor }, manifest);
    room -= bytes;
    return { inline: manifest };
  }

  const replacements: Replacement[] = [];
  // Pages expire by themselves.
  const copies = createCopies(kube);
  let digest: string;
  try {
    for (const intent of intents) {
      const { address, action, old, applied, manifest, carried } = intent;
      const isStaged = action !== 'keep' && is(address, TYPES.secret);
      const staged = isStaged
        ? await copies.stage(address, bundle(manifest, carried), {
            workflowId: op.id,
            name: address.name,
            action,
            uid: old?.uid,
          })
        : undefined;
      replacements.push({ address, action, uid: old?.uid, applied, source: sourceOf(intent), manifest: staged });
    }
    // The digest covers the staged Secrets, and pages are held for the digest.
    digest = approvalDigest(desired, replacements, confirmed);
    for (const [index, intent] of intents.entries()) {
      const replacement = replacements[index];
      if (replacement && intent.action !== 'keep') replacement.manifest ??= await store(intent, digest);
    }
  } catch (error) {
    await copies.takeBack();
    throw error;
  }
  const request = { ...confirmed, subject: { ...op.subject, desired }, digest, token: randomUUID(), replacements };
  const details = renderOutline(describeReplacePlan(plan, op.subject.target));
  const opening = { request, summary: `Replace ${op.subject.target}`, details, report: firstReport(op.id, request) };
  const started = await startWithReport(client, REPLACE_WORKFLOW, destinationOf(op), opening).catch(
    (error: unknown) => {
      // A start that fails may still have gone through, and its workflow would need the Secrets.
      copies.leaveFor(op.id);
      throw error;
    },
  );
  // If this fails, the worker claims them before it relies on them.
  if (started) await claimCopies(kube, copiesOf(replacements)).catch(() => undefined);
  else await copies.takeBack();
  return started;
}
