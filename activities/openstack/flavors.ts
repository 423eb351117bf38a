import type { RawWithData } from '../../clients/kubernetes/raw.js';
import { getRaw, listAll } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { readCloud, type Cloud } from '../../clients/openstack/clouds.js';
import {
  connectNeutron,
  FLAVORS,
  isRefusal,
  PROFILES,
  ROUTERS,
  type Neutron,
} from '../../clients/openstack/neutron.js';
import { UsageError } from '../../model/errors.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { desireOf, parseGroup, type CredentialGroup } from '../../model/openstack/desires.js';
import {
  boundTo,
  ownedFlavors,
  ownedProfiles,
  type Flavor,
  type NeutronResource,
  type Profile,
} from '../../model/openstack/resources.js';
import type { NeutronFlavors } from '../../model/openstack/settings.js';
import type { PruneProvider } from '../../model/prune/provider.js';
import { installedType } from '../../model/rules/installed.js';
import { listSome } from '../../model/text/text.js';

export interface Surroundings {
  kube: Kube;
  discovery: Discovery;
  signal?: AbortSignal;
  /** Hears of each failed request to the provider's own API. */
  onFailure?: (error: unknown) => void;
}

const MOST_NAMED = 3;

/** Read afresh by each attempt, so a rotated password works at once and none passes through a workflow. */
async function cloudOf(kube: Kube, { namespace, secret, cloud }: CredentialGroup): Promise<Cloud> {
  const origin = `Secret ${namespace}/${secret}`;
  const raw = await getRaw<RawWithData>(kube, { type: TYPES.secret, namespace, name: secret });
  if (!raw) throw new UsageError(`${origin} does not exist`);
  const files = new Map(Object.entries(raw.data ?? {}).map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  return readCloud(files, cloud, origin);
}

/** Prunes Neutron flavors, and then service profiles, that no Kubernetes object of one kind asks for any more. */
export function createFlavorProvider(
  settings: NeutronFlavors,
  { kube, discovery, signal, onFailure }: Surroundings,
): PruneProvider<NeutronResource> {
  // A failed login is kept too: to repeat it for every resource could lock the account.
  const logins = new Map<string, Promise<Neutron>>();
  function neutronOf(group: string): Promise<Neutron> {
    const login =
      logins.get(group) ?? cloudOf(kube, parseGroup(group)).then((cloud) => connectNeutron(cloud, signal, onFailure));
    logins.set(group, login);
    return login;
  }

  async function readAgain(neutron: Neutron, { kind, uid, keys }: NeutronResource): Promise<NeutronResource[]> {
    if (kind === 'Flavor') {
      const flavor = await neutron.get(FLAVORS, uid);
      return flavor ? ownedFlavors(settings, [flavor]) : [];
    }
    const profile = await neutron.get(PROFILES, uid);
    const owned = profile ? ownedProfiles(settings, [profile], await neutron.list(FLAVORS)) : [];
    // The flavors that it was bound to have just been deleted, and it is still theirs.
    return owned.map((resource) => ({ ...resource, keys: [...new Set([...resource.keys, ...keys])] }));
  }

  return {
    async desired() {
      const type = installedType(discovery, settings.kind);
      if (!type) throw new UsageError(`The cluster does not serve ${settings.kind}, so what is desired is unknown`);
      return listAll(kube, { type }, (raw) => desireOf(settings, raw), { full: true });
    },

    async listOwned(group, only) {
      const neutron = await neutronOf(group);
      const { realm } = neutron;
      if (only) return { realm, resources: await readAgain(neutron, only) };
      const flavors = await neutron.list(FLAVORS);
      const profiles = await neutron.list(PROFILES);
      const doubt = await doubtAbout(neutron, flavors, profiles);
      const resources = [...ownedFlavors(settings, flavors), ...ownedProfiles(settings, profiles, flavors)];
      return { realm, resources, ...(doubt !== undefined && { doubt }) };
    },

    async inUse(group, { kind, uid }, going) {
      const neutron = await neutronOf(group);
      if (kind === 'Flavor') {
        // Other projects' routers may be hidden. Neutron then refuses the delete.
        const routers = await neutron.list(ROUTERS);
        const users = routers.filter((router) => router.flavor_id === uid);
        return usedBy('router', users);
      }
      const flavors = boundTo(await neutron.list(FLAVORS), uid);
      const staying = flavors.filter(({ id }) => !going.some((resource) => resource.uid === id));
      return usedBy('flavor', staying);
    },

    async delete(group, { kind, uid }) {
      const neutron = await neutronOf(group);
      try {
        await neutron.delete(kind === 'Flavor' ? FLAVORS : PROFILES, uid);
        return { status: 'gone' };
      } catch (error) {
        if (!isRefusal(error, `${kind}InUse`)) throw error;
        const user = kind === 'Flavor' ? 'a router' : 'a flavor';
        return { status: 'in-use', why: `Neutron says that ${user} uses it, which these credentials may not see` };
      }
    },
  };
}

function usedBy(noun: string, users: readonly { id: string; name: string }[]): string | undefined {
  const names = users.map(({ id, name }) => name || id).sort();
  if (names.length === 0) return undefined;
  const list = listSome(names, MOST_NAMED);
  return names.length === 1 ? `${noun} ${list} uses it` : `${noun}s ${list} use it`;
}

/**
 * Neutron answers "200, none" for what a token may not see. Flavors and profiles belong to no project, so a token that
 * sees one sees them all. An empty list is believed only from an administrator, and only if nothing contradicts it.
 */
async function doubtAbout(neutron: Neutron, flavors: Flavor[], profiles: Profile[]): Promise<string | undefined> {
  if (profiles.length === 0 && flavors.some((flavor) => flavor.service_profiles.length > 0)) {
    return 'Neutron hides service profiles from these credentials';
  }
  if (flavors.length > 0 && profiles.length > 0) return undefined;
  const why = await neutron.whyNotAdministrator();
  const what = flavors.length === 0 ? 'flavors' : 'service profiles';
  return why && `Neutron lists no ${what}, but may be hiding them: ${why}`;
}
