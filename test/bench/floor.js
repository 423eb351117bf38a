// The least that the work can cost: bare keep-alive requests, with no plan, no guard and no start of a process.
import assert from 'node:assert/strict';
import pLimit from 'p-limit';

const AT_ONCE = 16;

export function sendAll(lab, method, objects, bodyOf) {
  return pLimit(AT_ONCE).map(objects, async (object) => {
    const { status } = await lab.kube.request(method, object.path, bodyOf(object));
    // The namespace controller may have come first.
    assert(status < 300 || status === 404, `${method} ${object.path}: ${status}`);
  });
}

export const deleteAll = (lab, objects) => sendAll(lab, 'DELETE', objects, ({ uid }) => ({ preconditions: { uid } }));
