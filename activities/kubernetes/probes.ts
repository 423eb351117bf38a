import pLimit from 'p-limit';
import { discover } from '../../clients/kubernetes/discovery.js';
import { findRaw } from '../../clients/kubernetes/find.js';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listAll, listPage } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned, patchAsRead } from '../../clients/kubernetes/write.js';
import { chooseProbes } from '../../model/execution/probes.js';
import type { Probe, Probes, RoundRequest } from '../../model/execution/rounds.js';
import { obstacleOf } from '../../model/kubernetes/failures.js';
import { serverUid } from '../../model/kubernetes/objects.js';
import { hashOf } from '../../model/plan/digest.js';
import { CONCURRENCY } from './batch.js';
import type { DeleteResult } from './delete.js';
import { PATIENCE_MS } from './diagnosis/chain.js';
import type { Diagnosed } from './go-ahead.js';
import type { RoundReading } from './lanes.js';
import type { Sight } from './sight.js';

interface Round {
  reading: RoundReading & Sight;
  diagnosed: readonly Diagnosed[];
  deletions: ReadonlyMap<string, DeleteResult>;
  startedAt: number;
}

function versionOf({ metadata }: RawObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}

async function send(kube: Kube, probe: Probe): Promise<string[]> {
  switch (probe.ask) {
    case 'versions':
      return listAll(kube, probe, versionOf);
    case 'count': {
      const { items, metadata } = await listPage(kube, probe, { pageSize: 1 });
      return [String((items?.length ?? 0) + (metadata.remainingItemCount ?? 0))];
    }
    case 'version': {
      const raw = await findRaw(kube, probe.object, false);
      return raw ? [versionOf(raw)] : [];
    }
    case 'delete':
      return deletePinned(kube, probe.object, { dryRun: true }).then(() => []);
    case 'patch':
      return patchAsRead(kube, probe.object, { metadata: { finalizers: [] } }, { dryRun: true }).then(() => []);
    case 'discovery':
      return (await discover(kube)).unavailable;
  }
}

/** A lasting obstacle is an answer. Undefined after any other error, which a round has to deal with. */
function askAll(kube: Kube, probes: readonly Probe[]): Promise<string[][] | undefined> {
  const ask = (probe: Probe): Promise<string[]> =>
    send(kube, probe).catch((error: unknown) => {
      const obstacle = obstacleOf(error);
      if (!obstacle || obstacle === 'unauthorized') throw error;
      return [obstacle];
    });
  return pLimit(CONCURRENCY)
    .map(probes, ask)
    .catch(() => undefined);
}

/** `settings` are the worker's own, which may differ from one recheck to the next. */
function digestOf(request: RoundRequest, settings: unknown, answers: readonly string[][]): string {
  const { positions, unfinished, options, exclusions, timing, arrivals } = request;
  const own = new Set(positions.map(({ lane }) => lane));
  const others = unfinished?.filter(([lane]) => !own.has(lane));
  return hashOf([[...own], others, options, exclusions, timing, arrivals?.approved, settings, answers]);
}

export async function isUnchanged(kube: Kube, request: RoundRequest, settings: unknown): Promise<boolean> {
  const answers = request.probes && (await askAll(kube, request.probes.probes));
  return !!answers && digestOf(request, settings, answers) === request.probes?.digest;
}

/** For a round that leaves all its lanes parked. Undefined if the cluster has moved on since the round read it. */
export async function takeProbes(
  kube: Kube,
  request: RoundRequest,
  settings: unknown,
  { reading, diagnosed, deletions, startedAt }: Round,
): Promise<Probes | undefined> {
  if (diagnosed.some(({ result, findings }) => findings.length === 0 || result.acted || result.ahead)) return undefined;
  const { snapshot } = reading.read;
  const chosen = chooseProbes({
    request,
    snapshot,
    discovery: reading.discovery,
    lanes: diagnosed.map(({ lane, findings }) => ({ ...lane, findings })),
    refused: [...deletions].flatMap(([uid, deletion]) => {
      const object = snapshot.find(uid);
      return object && deletion.result === 'refused' ? [{ object, obstacle: deletion.obstacle }] : [];
    }),
    patienceMs: Math.max(PATIENCE_MS, request.timing?.stuckAfterMs ?? 0),
    now: startedAt,
  });
  const answers = chosen && (await askAll(kube, chosen.probes));
  if (!chosen || !answers) return undefined;
  const versions = new Set(answers.flat());
  const isAsRead =
    chosen.decisive.every((object) => versions.has(`${serverUid(object)} ${object.resourceVersion}`)) &&
    chosen.obstacles.every(([probe, expected]) =>
      expected.some((one) => answers[chosen.probes.indexOf(probe)]?.includes(one)),
    );
  return isAsRead ? { probes: chosen.probes, digest: digestOf(request, settings, answers) } : undefined;
}
