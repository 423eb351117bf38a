import type { Connection } from '@temporalio/client';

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
