import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { assess, readWhole } from '../../../activities/replace/assessing.js';
import { discardManifest, pageManifest, readStaged, stageManifest } from '../../../activities/replace/manifests.js';
import { startOptions, startWithReport } from '../../../clients/temporal/starting.js';
import { hashOf } from '../../../model/digest.js';
import { is, TYPES } from '../../../model/kinds.js';
import { describe, slotOf } from '../../../model/objects.js';
import { shortDigest } from '../../../model/plan.js';
import { REPLACE_WORKFLOW, type Replacement, type ReplaceRequest } from '../../../model/replace/protocol.js';
import { firstReport } from '../../../model/replace/records.js';
import type { Report } from '../../../model/report.js';
import { destinationOf, termsOf, type Job } from '../job.js';
import type { Intent } from './planning.js';
import { sourceOf, type Wish } from './wishes.js';

const INLINE_BYTES = 48_000;
const ALL_INLINE_BYTES = 256_000;

/** A hash of a Secret would let its values be guessed, so a Secret counts by its name alone. */
function digestOf(wishes: readonly Wish[]): string {
  const parts = wishes.map(({ address, manifest }) => hashOf(is(address, TYPES.secret) ? slotOf(address) : manifest));
  return shortDigest(hashOf(parts.sort()));
}

/** Whether an open replacement was started with these very manifests. */
export async function hasSameManifests({ cluster }: Job, report: Report, wishes: readonly Wish[]): Promise<boolean> {
  if (report.plan !== digestOf(wishes)) return false;
  const { kube } = cluster;
  const secrets = wishes.filter(({ address }) => is(address, TYPES.secret));
  const verdicts = secrets.map(async ({ address, manifest }) => {
    const name = report.replacements?.find(({ object }) => describe(object) === describe(address))?.stagedIn;
    const staged = name === undefined ? undefined : await readStaged(kube, { ...address, name });
    if (staged) return isDeepStrictEqual(staged, JSON.parse(JSON.stringify(manifest)));
    const live = await readWhole(kube, address);
    return !!live && (await assess(kube, address, manifest, live)).need === 'nothing';
  });
  return (await Promise.all(verdicts)).every(Boolean);
}

/** Puts the manifests where a worker finds them, and starts the workflow. Says whether this call started it. */
export async function startReplacement(
  job: Job,
  intents: readonly Intent[],
  terms: Pick<ReplaceRequest, 'options' | 'cascade' | 'waitReady'>,
): Promise<boolean> {
  const { kube } = job.cluster;
  const { client } = (await job.session()).temporal;
  const digest = digestOf(intents);
  const destination = { ...destinationOf(job), heldFor: digest };
  let room = ALL_INLINE_BYTES;
  async function store({ address, action, manifest }: Intent): Promise<Replacement['manifest']> {
    if (action === 'keep') return undefined;
    if (is(address, TYPES.secret)) return stageManifest(kube, address, manifest);
    const bytes = Buffer.byteLength(JSON.stringify(manifest));
    if (bytes > Math.min(room, INLINE_BYTES)) return pageManifest(client, destination, manifest);
    room -= bytes;
    return { inline: manifest };
  }

  const replacements: Replacement[] = [];
  // Pages expire by themselves.
  const unstage = (): Promise<unknown> =>
    Promise.allSettled(
      replacements.flatMap(({ manifest }) =>
        manifest && 'staged' in manifest ? [discardManifest(kube, client, manifest)] : [],
      ),
    );
  try {
    for (const intent of intents) {
      const { address, action, old } = intent;
      replacements.push({ address, action, uid: old?.uid, source: sourceOf(intent), manifest: await store(intent) });
    }
  } catch (error) {
    await unstage();
    throw error;
  }
  const request = { ...terms, ...termsOf(job), subject: job.subject, digest, token: randomUUID(), replacements };
  const options = startOptions(destination, `Replace ${job.subject.target}`, request);
  // A start that fails may still have gone through, and its workflow would need the Secrets.
  const started = await startWithReport(client, REPLACE_WORKFLOW, options, firstReport(job.id, request));
  if (!started) await unstage();
  return started;
}
