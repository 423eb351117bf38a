import { deletePlanned, draftPrune, DEFAULT_THRESHOLD } from 'durable-teardown/prune';

/** A resource named "gold" in the cloud "east" has the UID "east/gold". */
export const resource = (realm, name, rest) => ({
  apiVersion: 'example.com/v1',
  kind: 'Flavor',
  name,
  uid: `${realm}/${name}`,
  keys: [name],
  realm,
  ...rest,
});

/**
 * A provider over plain data, which a test may change at any time. `groups` maps a name to `{ realm, sees, doubt }`.
 * `before` and `after` run around each call, and fail it by throwing.
 */
export function createClouds({ groups, desires, resources, before = () => {}, after = () => {} }) {
  const clouds = { groups, desires, resources, deleted: [] };
  const calls = {
    desired: () => structuredClone(clouds.desires),
    listOwned(group) {
      const { realm, sees = () => true, doubt } = groups[group];
      const owned = clouds.resources.filter((one) => one.realm === realm && !one.disowned && sees(one));
      return { realm, doubt, resources: structuredClone(owned) };
    },
    inUse(_group, { uid }, going) {
      const { usedBy } = clouds.resources.find((one) => one.uid === uid) ?? {};
      const gone = [...going, ...clouds.deleted].some((one) => one.uid === usedBy);
      return usedBy && !gone ? `${usedBy} uses it` : undefined;
    },
    delete(_group, { uid }) {
      clouds.deleted.push(clouds.resources.find((one) => one.uid === uid) ?? { uid });
      clouds.resources = clouds.resources.filter((one) => one.uid !== uid);
      return { status: 'gone' };
    },
  };
  const wrap =
    (name) =>
    async (...args) => {
      before(name, ...args);
      const result = calls[name](...args);
      after(name, ...args);
      return result;
    };
  const provider = Object.fromEntries(Object.keys(calls).map((name) => [name, wrap(name)]));

  /** Plans, lets the test interfere, and deletes in up to `attempts` attempts, as the workflow does. */
  clouds.prune = async ({ between = () => {}, attempts = 1, ...mandate } = {}) => {
    const { findings, doomed } = await draftPrune(provider, mandate, DEFAULT_THRESHOLD);
    if (findings.refusals.length > 0) return { findings, doomed };
    between();
    const progress = { fates: {}, deleted: 0, own: findings.own, realms: findings.realms };
    for (let attempt = 0; attempt < attempts; attempt++) await deletePlanned({ provider, mandate, progress }, doomed);
    return { findings, doomed, progress };
  };
  clouds.deletedUids = () => clouds.deleted.map(({ uid }) => uid);
  return clouds;
}
