import type { Impact, Stored } from './impact.js';
import { describe } from '../kubernetes/objects.js';
import { listSome, plural } from '../text/text.js';

const UNITS = ['', 'K', 'M', 'G', 'T', 'P', 'E'];

function bytesOf(size = ''): number {
  const [, amount, unit = '', binary] = /^([\d.]+)([kKMGTPE]?)(i?)$/.exec(size) ?? [];
  return Number(amount) * (binary ? 1024 : 1000) ** UNITS.indexOf(unit.toUpperCase());
}

function totalOf(volumes: readonly Stored[]): string {
  const [only, other] = volumes;
  if (!other) return only?.size ?? '';
  const bytes = volumes.reduce((sum, { size }) => sum + bytesOf(size), 0);
  const power = UNITS.findLastIndex((_, index) => bytes >= 1024 ** index);
  return power < 0 ? '' : `${Number((bytes / 1024 ** power).toFixed(1))}${power > 0 ? `${UNITS[power] ?? ''}i` : ''}`;
}

/** Undefined where no data is lost. */
export function dataLine({ volumes, snapshots }: Impact): string | undefined {
  const count = (fate: Stored['fate']): string => {
    const [disks = [], copies = []] = [volumes, snapshots].map((all) => all.filter((one) => one.fate === fate));
    const size = totalOf(disks);
    const parts = [
      disks.length > 0 && `${plural(disks.length, 'volume')}${size && ` (${size})`}`,
      copies.length > 0 && plural(copies.length, 'snapshot'),
    ];
    return parts.filter(Boolean).join(' and ');
  };
  const [destroyed, unknown] = [count('destroyed'), count('unknown')];
  const parts = [
    destroyed && `destroys the data of ${destroyed}`,
    unknown && `may destroy the data of ${unknown}`,
  ].filter(Boolean);
  return parts.length > 0 ? `This ${parts.join(', and ')}.` : undefined;
}

function describeStored(
  noun: string,
  holder: string,
  { fate, object, boundTo, size, handle, driver, kept }: Stored,
): string {
  const details = [
    handle && `handle ${handle}`,
    driver,
    boundTo && `${holder} ${boundTo.namespace ?? ''}/${boundTo.name}`,
  ];
  const what =
    `${[size, noun, object?.name].filter(Boolean).join(' ')} (${details.filter(Boolean).join(', ')})`.replace(
      ' ()',
      '',
    );
  return {
    destroyed: `destroyed: ${what}`,
    retained: `${kept ? 'kept by --keep-data' : 'retained'}: ${what}`,
    forgotten: `retained: ${what}. Deleting it drops the cluster's last record of that ${noun === 'volume' ? 'disk' : noun}`,
    unknown: `perhaps destroyed: ${what}, whose policy could not be read`,
  }[fate];
}

function describeExternal({ fate, finalizer, what, objects }: Impact['external'][number]): string {
  const names = listSome(objects.map(describe), 3);
  return {
    deleted: `deleted by the finalizer ${finalizer}: ${what ?? 'what is outside the cluster'}, for ${names}`,
    orphaned: `orphaned, as their policy says: what is outside the cluster, for ${names}`,
    unknown: `perhaps deleted by the finalizer ${finalizer}: whatever its controller made for ${names}`,
  }[fate];
}

function describeInventory({ fate, object, isRemote, count }: Impact['inventories'][number]): string {
  const objects = count === undefined ? 'the objects' : `the ${plural(count, 'object')}`;
  return `${fate}: ${objects} that ${describe(object)} applied${isRemote ? ' in another cluster, where no guard can look' : ''}`;
}

/** What is lost sorts first, so that it is not among the lines that a view leaves out. */
export function impactLines(impact: Impact): { data: string[]; others: string[] } {
  const { volumes, snapshots, loadBalancers, external, inventories } = impact;
  const stored = [
    ...volumes.map((one) => describeStored('volume', 'claim', one)),
    ...snapshots.map((one) => describeStored('snapshot', 'of', one)),
  ];
  const others = [
    ...inventories.map(describeInventory),
    ...loadBalancers.map(
      ({ object, addresses }) =>
        `deleted: the load balancer of ${describe(object)} (${addresses.join(', ') || 'no address yet'})`,
    ),
    ...external.map(describeExternal),
  ];
  return { data: stored.sort(), others };
}
