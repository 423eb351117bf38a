import { RequestError, type FieldError } from '../../model/kubernetes/failures.js';
import { saysImmutable, withoutValue } from '../../model/replace/rejections.js';
import { SECOND } from '../../model/text/duration.js';
import { parseJson } from '../../model/text/json.js';
import { clip } from '../../model/text/text.js';

interface Cause {
  reason?: string;
  field?: string;
  message?: string;
}

interface Status {
  message?: string;
  details?: { name?: string; causes?: Cause[] };
}

/** Admission plugins and validation may quote the object that they turn down. */
export function withoutQuotedContent(message: string): string {
  // The decoder quotes what it could not read. Only the names of fields are safe to repeat.
  const [undecodable] = /^.*?cannot be handled as a Secret/.exec(message) ?? [];
  if (undecodable) {
    const hints = message.match(/unknown field "[\w.]+"|illegal base64 data|field [\w.]+ of type \S+/g) ?? [];
    return [undecodable, ...hints].join(': ');
  }
  return message.replace(
    /(denied the request|denied request| is invalid):.*/s,
    '$1 (the details are withheld for a Secret)',
  );
}

const LONGEST_QUOTE = 200;

function toFieldError({ reason = 'invalid', field = '', message = '' }: Cause, isSecret: boolean): FieldError {
  const immutable = saysImmutable(message);
  if (!isSecret) return { field, message: message.length > LONGEST_QUOTE ? withoutValue(message) : message, immutable };
  // A malformed key is often a value in the wrong place.
  const safeField = reason === 'FieldValueRequired' ? field : field.replace(/\[.*/s, '');
  return { field: safeField, message: `${clip(reason, 40)} (the details are withheld for a Secret)`, immutable };
}

export function errorFromReply(
  path: string,
  status: number,
  retryAfter: string | undefined,
  body: string,
): RequestError {
  const { message = `HTTP ${status}`, details } = (parseJson(body) ?? {}) as Status;
  const isSecret = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets(\/|$)/.test(path);
  // A proxy may give a date instead.
  const seconds = Number(retryAfter) || Math.ceil((Date.parse(retryAfter ?? '') - Date.now()) / SECOND);
  return new RequestError(clip(isSecret ? withoutQuotedContent(message) : message, 600), {
    status,
    namesObject: !!details?.name,
    fields: details?.causes?.filter(({ field }) => field).map((cause) => toFieldError(cause, isSecret)),
    ...(seconds > 0 && { retryAfterMs: seconds * SECOND }),
  });
}
