import type { LiveObject } from './objects.js';

export const PREFIX = 'durable-teardown.dev/';
export const PROTECT = `${PREFIX}protect`;
export const WAVE = `${PREFIX}wave`;
export const NEEDS = `${PREFIX}needs`;
export const DEPENDS_ON = 'config.kubernetes.io/depends-on';
export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';
export const HELM_RELEASE = 'meta.helm.sh/release-name';
export const HELM_POLICY = 'helm.sh/resource-policy';
export const HELM_NAMESPACE = 'meta.helm.sh/release-namespace';
export const SERVICE_ACCOUNT_TOKEN = 'kubernetes.io/service-account.name';

const ARGO_TRACKING = 'argocd.argoproj.io/tracking-id';
const FLUX = 'kustomize.toolkit.fluxcd.io/';
const FLUX_FORCE = `${FLUX}force`;
const DISABLED = /^\s*disabled\s*$/i;

/** What other tools write on an object that must outlive its release or application. */
const KEEP_MARKERS: Record<string, RegExp> = {
  [HELM_POLICY]: /^\s*keep\s*$/i,
  'argocd.argoproj.io/sync-options': /(^|,)\s*(Delete|Prune)=(false|confirm)\s*(,|$)/i,
  [`${FLUX}prune`]: DISABLED,
  [`${FLUX}reconcile`]: DISABLED,
  [`${FLUX}ssa`]: /^\s*ignore\s*$/i,
  'kapp.k14s.io/delete-strategy': /^\s*orphan\s*$/i,
};

/** Other annotations are dropped on reading: some repeat the values of a Secret. */
export function isMarker(annotation: string): boolean {
  return (
    annotation.startsWith(PREFIX) ||
    Object.hasOwn(KEEP_MARKERS, annotation) ||
    annotation.startsWith('janitor/') ||
    [ARGO_TRACKING, SYNC_WAVE, DEPENDS_ON, FLUX_FORCE, HELM_RELEASE, HELM_NAMESPACE, SERVICE_ACCOUNT_TOKEN].includes(
      annotation,
    )
  );
}

export type Marked = Pick<LiveObject, 'labels' | 'annotations' | 'keptByHand'>;

function valuesOf(object: Marked, key: string): string[] {
  return [object.labels[key], object.annotations[key]].filter((value) => value !== undefined);
}

/** Any value but "false" protects: whoever wrote "True" or "yes" did not mean "delete it". */
export function isMarkedProtected(object: LiveObject): boolean {
  return valuesOf(object, PROTECT).some((value) => value.trim().toLowerCase() !== 'false');
}

export function keepMarkerOf(object: LiveObject): string | undefined {
  for (const [key, pattern] of Object.entries(KEEP_MARKERS)) {
    const value = valuesOf(object, key).find((candidate) => pattern.test(candidate));
    if (value !== undefined) return `${key}: ${value}`;
  }
  return undefined;
}

/** Whether the controller of an Application, Kustomization or HelmRelease leaves an object when it cascades. */
export function isSparedBy(kind: string, object: Marked): boolean {
  const has = (key: string, pattern = KEEP_MARKERS[key]): boolean =>
    valuesOf(object, key).some((value) => pattern?.test(value));
  if (kind === 'Kustomization') return ['prune', 'reconcile', 'ssa'].some((key) => has(`${FLUX}${key}`));
  const isKept = has(HELM_POLICY) && !(kind === 'HelmRelease' && object.keptByHand);
  return isKept || (kind === 'Application' && has('argocd.argoproj.io/sync-options', /(^|,)\s*Delete=false\s*(,|$)/));
}

/** Flux's word for an object that may be deleted, and must not be recreated to change an immutable field. */
export function noRecreateMarkerOf(object: Marked): string | undefined {
  return valuesOf(object, FLUX_FORCE).some((value) => DISABLED.test(value)) ? `${FLUX_FORCE}: disabled` : undefined;
}

export interface GitOpsSource {
  tool: 'Argo CD' | 'Flux';
  kind: string;
  name: string;
  namespace?: string;
}

/** The GitOps object that applies this one, and would apply it again. */
export function gitOpsSourceOf({ labels, annotations, writtenByArgo }: LiveObject): GitOpsSource | undefined {
  // Before version 3, Argo CD tracks by a label that Helm charts set too.
  const sharedLabel = writtenByArgo && labels['app.kubernetes.io/instance'];
  const application = annotations[ARGO_TRACKING]?.split(':')[0] ?? labels['argocd.argoproj.io/instance'] ?? sharedLabel;
  if (application) {
    const [name = application, namespace] = application.split('_').reverse();
    return { tool: 'Argo CD', kind: 'Application', name, ...(namespace && { namespace }) };
  }
  for (const [controller, kind] of [
    ['kustomize', 'Kustomization'],
    ['helm', 'HelmRelease'],
  ] as const) {
    const name = labels[`${controller}.toolkit.fluxcd.io/name`];
    const namespace = labels[`${controller}.toolkit.fluxcd.io/namespace`];
    if (name) return { tool: 'Flux', kind, name, ...(namespace && { namespace }) };
  }
  return undefined;
}
