import type { Config } from '../../model/config/config.js';
import { UsageError } from '../../model/errors.js';
import { whyNotNominating } from '../../model/prune/objects.js';
import {
  ALL_NAMESPACES,
  DEFAULT_THRESHOLD,
  type ProviderSettings,
  type Threshold,
} from '../../model/prune/settings.js';
import { didYouMean } from '../../model/text/suggest.js';
import type { Cluster } from '../requests/cluster.js';
import type { PlanFlags } from '../requests/plan.js';
import { checkNamespace } from '../requests/targets/names.js';
import type { OperationFlags } from './operation.js';
import type { DryRunFlags } from './options.js';

export interface PruneFlags extends OperationFlags, PlanFlags, DryRunFlags {
  kinds?: string;
  fieldManager?: string[];
  allowEmpty?: boolean;
  thresholdPercent?: number;
  thresholdCount?: number;
}

export interface Asked {
  label: string;
  provider: ProviderSettings;
  threshold: Threshold;
}

const SCOPE_FLAGS = ['filename', 'selector', 'kinds', 'namespace', 'allNamespaces', 'fieldManager'] as const;

function fromConfig(name: string, flags: PruneFlags, { prune, rules }: Config): Asked {
  if (SCOPE_FLAGS.some((flag) => flags[flag] !== undefined)) {
    throw new UsageError(
      `"${name}" names a prune in the config, which says what to prune. Give a name or -f, -k, -l and --kinds, not both.`,
    );
  }
  const known = [
    ...prune,
    ...rules.flatMap((rule) => (rule.cleanup.type === 'prune' ? [{ name: rule.name, ...rule.cleanup }] : [])),
  ];
  const found = known.find((one) => one.name === name);
  if (found) return { label: name, provider: found.provider, threshold: found.threshold };
  const names = known.map((one) => one.name);
  throw new UsageError(`The config has no prune, and no rule that prunes, named "${name}".${didYouMean(name, names)}`);
}

function fromFlags(flags: PruneFlags, { kube }: Cluster): Asked {
  const { filename: sources, selector, kinds, allNamespaces, fieldManager = [], allowUnverified = false } = flags;
  if (!sources) throw new UsageError('Say what is desired with -f or -k, or name a prune from the config.');
  if (selector === undefined) throw new UsageError('Say which objects are yours with -l, such as -l app=shop.');
  if (kinds === undefined) throw new UsageError('Say which kinds to prune, such as --kinds configmaps,deployments.');
  const whyNot = whyNotNominating(selector);
  if (whyNot !== undefined) throw new UsageError(`--selector ${whyNot}.`);
  checkNamespace(flags.namespace, '--namespace');
  const namespace = allNamespaces ? ALL_NAMESPACES : (flags.namespace ?? kube.access.defaultNamespace);
  return {
    label: `${kinds} -l ${selector} ${namespace === ALL_NAMESPACES ? '-A' : `-n ${namespace}`}`,
    threshold: DEFAULT_THRESHOLD,
    provider: {
      type: 'kubernetes',
      sources,
      selector,
      namespace,
      allowUnverified,
      kinds: kinds.split(',').map((kind) => kind.trim()),
      fieldManagers: fieldManager,
    },
  };
}

export function whatToPrune(name: string | undefined, flags: PruneFlags, cluster: Cluster): Asked {
  const asked = name === undefined ? fromFlags(flags, cluster) : fromConfig(name, flags, cluster.config);
  const { thresholdPercent: percent = asked.threshold.percent, thresholdCount: count = asked.threshold.count } = flags;
  return { ...asked, threshold: { percent, count } };
}
