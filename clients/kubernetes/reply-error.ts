import { SECOND } from '../../model/duration.js';
import { RequestError } from '../../model/failures.js';
import { clip } from '../../model/text.js';

interface Status {
  message?: string;
  details?: { name?: string };
}

function parseStatus(body: string): Status {
  try {
    return (JSON.parse(body) as Status | null) ?? {};
  } catch {
    return {};
  }
}

/** Admission plugins and validation may quote the object that they turn down. */
export function withoutQuotedContent(message: string): string {
  return message.replace(
    /(denied the request|denied request| is invalid):.*/s,
    '$1 (the details are withheld for a Secret)',
  );
}

export function errorFromReply(
  path: string,
  status: number,
  retryAfter: string | undefined,
  body: string,
): RequestError {
  const { message = `HTTP ${status}`, details } = parseStatus(body);
  const isSecret = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets(\/|$)/.test(path);
  const seconds = Number(retryAfter);
  return new RequestError(clip(isSecret ? withoutQuotedContent(message) : message, 600), {
    status,
    namesObject: !!details?.name,
    ...(seconds > 0 && { retryAfterMs: seconds * SECOND }),
  });
}
