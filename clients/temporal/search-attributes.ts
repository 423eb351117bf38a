import type { Client, Connection } from '@temporalio/client';
import { GRPC, grpcFailure } from './connection.js';

const INDEXED_VALUE_TYPES = { Keyword: 2, KeywordList: 7 };

/** Adds the search attributes that are missing. */
export async function registerSearchAttributes(
  connection: Connection,
  namespace: string,
  wanted: Record<string, keyof typeof INDEXED_VALUE_TYPES>,
): Promise<void> {
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace });
  const missing = Object.entries(wanted).filter(([name]) => !(name in customAttributes));
  if (missing.length === 0) return;
  const searchAttributes = Object.fromEntries(missing.map(([name, type]) => [name, INDEXED_VALUE_TYPES[type]]));
  await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
}

/** A query that the server rejects unless it knows all of these attributes. */
export function probeQuery(names: readonly string[]): string {
  return names.map((name) => `\`${name}\` = 'none'`).join(' AND ');
}

/** Search attributes are optional, and a server that lacks them turns the whole request down. */
export function searchableIfPossible<Result>(request: (searchable: boolean) => Promise<Result>): Promise<Result> {
  return request(true).catch((error: unknown) => {
    if (grpcFailure(error)?.code !== GRPC.invalidArgument) throw error;
    return request(false);
  });
}

/** Whether all of these are registered. It asks with a query, since listing them takes an operator's rights. */
export function canSearchBy(client: Client, names: readonly string[]): Promise<boolean> {
  return searchableIfPossible(async (searchable) => searchable && !!(await client.workflow.count(probeQuery(names))));
}
