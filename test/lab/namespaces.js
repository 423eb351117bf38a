import * as make from './fixtures.js';

/** Creates a namespace that no other test uses, and returns its name. */
export async function newNamespace(lab, prefix, meta) {
  return (await lab.kube.create(make.namespace(make.uniqueName(prefix), meta))).metadata.name;
}
