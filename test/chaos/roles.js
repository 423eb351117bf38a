/** Each object of a scenario says in this label what may happen to it. The product knows nothing of it. */
export const ROLE = 'chaos.example.com/role';

/**
 * The only roles that let the product delete. A `doomed` object has to be gone in the end, and a `held` one need not.
 * An `awaited` one is in a plan, and only its controller may delete it.
 */
export const DELETABLE = ['doomed', 'held'];

export const roleOf = (object) => object?.metadata.labels?.[ROLE];

export const cast = (role, manifest) => ({
  ...manifest,
  metadata: { ...manifest.metadata, labels: { ...manifest.metadata.labels, [ROLE]: role } },
});
