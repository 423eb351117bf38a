import { DEPENDS_ON, NEEDS } from '../kubernetes/markers.js';
import type { LiveObject } from '../kubernetes/objects.js';

export interface StatedNeed {
  annotation: string;
  text: string;
  kind: string;
  group?: string;
  namespace?: string;
  name: string;
}

const FORMS = {
  [NEEDS]: /^(?<kind>[\w.-]+)\/(?:(?<namespace>[^/]+)\/)?(?<name>[^/]+)$/,
  [DEPENDS_ON]: /^(?<group>[^/]*)\/(?:namespaces\/(?<namespace>[^/]+)\/)?(?<kind>[^/]+)\/(?<name>[^/]+)$/,
};

/** What an object's annotations say that it needs, and the entries that cannot be read. */
export function statedNeedsOf({ annotations }: LiveObject): {
  needs: StatedNeed[];
  malformed: Pick<StatedNeed, 'annotation' | 'text'>[];
} {
  const stated: ReturnType<typeof statedNeedsOf> = { needs: [], malformed: [] };
  for (const annotation of [NEEDS, DEPENDS_ON] as const) {
    for (const text of annotations[annotation]?.split(/[\s,]+/).filter(Boolean) ?? []) {
      const { kind, name, group, namespace } = FORMS[annotation].exec(text)?.groups ?? {};
      if (kind && name) stated.needs.push({ annotation, text, kind, name, group, namespace });
      else stated.malformed.push({ annotation, text });
    }
  }
  return stated;
}
