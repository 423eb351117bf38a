/** The document that `plan` prints, with its exit code. */
export async function planOf(lab, args, options) {
  const result = await lab.teardown(['plan', ...args, '-o', 'json'], options);
  return { ...result.json, code: result.code };
}

export const objectsIn = ({ waves }) => waves.flatMap(({ objects }) => objects);
export const namesIn = (plan) => objectsIn(plan).map(({ name }) => name);

/** `guard name` for each refusal of a plan or a report. */
export const refusalsIn = ({ refusals }) =>
  refusals.map(({ guard, object }) => `${guard} ${object?.name ?? ''}`.trim());

/** Creates a namespace of a new name, and gives that name. */
/** Whether each object is still there, and its deletion has not begun. */
export async function areUntouched(lab, objects) {
  const stored = await Promise.all(objects.map(lab.kube.get));
  return stored.every((object) => object !== undefined && !object.metadata.deletionTimestamp);
}

/** It has no rules, so the API server never calls it. */
export function idleWebhook(name, namespace, meta) {
  const clientConfig = { service: { namespace, name: 'absent' } };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name, ...meta },
    webhooks: [{ name: 'idle.example.com', clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] }],
  };
}
