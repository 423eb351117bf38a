import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { AUDITED_NAMESPACE } from './audit.js';
import * as make from './fixtures.js';
import { runPod } from './pods.js';
import { findTools } from './tools.js';
import { until } from './until.js';

export const CHART = fileURLToPath(new URL('../../deploy', import.meta.url));
export const HOME = AUDITED_NAMESPACE;

/** Helm, and a namespace for its releases that admits only restricted pods. */
export async function prepareChart(lab, chart = CHART) {
  const { helm: program } = await findTools(['helm']);
  await lab.kube.ensure(make.namespace(HOME, { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } }));
  const required = { image: { repository: 'example.com/teardown' }, temporal: { address: lab.temporalAddress ?? 'x' } };

  function flagsFor(values) {
    const file = join(lab.dir, `${make.uniqueName('values')}.json`);
    writeFileSync(file, JSON.stringify({ ...required, ...values }));
    return ['--values', file];
  }

  /** Gives what Helm printed, or throws its complaint. */
  async function helm(...args) {
    const { code, stdout, stderr } = await lab.spawn(program, [...args, '--namespace', HOME]).exited;
    if (code !== 0) throw new Error(`helm ${args[0]} failed: ${stderr}${stdout}`);
    return stdout;
  }

  async function install(values = {}) {
    const name = make.uniqueName('release');
    const notes = await helm('install', name, chart, ...flagsFor(values));
    return {
      ...viewOf(lab, name),
      notes,
      upgrade: (next) => helm('upgrade', name, chart, ...flagsFor(next)),
      uninstall: () => helm('uninstall', name),
    };
  }

  return {
    install,
    lint: (values) => helm('lint', '--strict', chart, ...flagsFor(values)),
    render: async (values) =>
      parseAllDocuments(await helm('template', 'sample', chart, ...flagsFor(values))).map((one) => one.toJS()),

    /** Installs a release, and runs its worker and its watcher until they are ready. */
    async deploy(values, command) {
      const release = await install(values);
      const [worker, watcher] = await Promise.all(
        ['worker', 'watcher'].map(async (role) => runPod(lab, await release.podOf(role), command)),
      );
      const stop = async () => {
        const endings = await Promise.all([worker.stop(), watcher.stop()]);
        await release.uninstall();
        return endings.map(({ code }) => code);
      };
      return { ...release, worker, watcher, stop };
    },
  };
}

function viewOf(lab, name) {
  const user = `system:serviceaccount:${HOME}:${name}`;
  const podsOf = (role) =>
    lab.kube.list('v1', 'Pod', {
      namespace: HOME,
      labelSelector: `app.kubernetes.io/instance=${name},app.kubernetes.io/component=${role}`,
    });
  const requests = () => lab.audit().filter((event) => event.user.username === user && event.objectRef);
  return {
    name,
    podsOf,
    podOf: (role) => until(`a ${role} pod to be admitted`, async () => (await podsOf(role))[0]),
    allowed: (questions) => allowedTo(lab, user, questions),
    /** `verb resource` for each kind of request that the API server refused the release's account. */
    refusals() {
      if (!requests().some(({ verb }) => verb === 'get')) throw new Error(`The audit log has no read by ${user}`);
      const refused = requests().filter(({ responseStatus }) => responseStatus.code === 403);
      return [...new Set(refused.map(({ verb, objectRef }) => `${verb} ${objectRef.resource}`))].sort();
    },
  };
}

/** Those of the questions, each `verb resource[.group][/subresource] [namespace [name]]`, that RBAC answers with yes. */
export async function allowedTo(lab, user, questions) {
  const answers = await Promise.all(
    questions.map(async (question) => {
      const [verb, what, namespace, name] = question.split(' ');
      const [, resource, group, subresource] = /^([^./]+)\.?([^/]*)\/?(.*)$/.exec(what);
      const resourceAttributes = { verb, group, resource, subresource, namespace, name };
      const { status } = await lab.kube.create({
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SubjectAccessReview',
        metadata: {},
        spec: { user, groups: ['system:authenticated', 'system:serviceaccounts'], resourceAttributes },
      });
      return status.allowed;
    }),
  );
  return questions.filter((_, index) => answers[index]);
}
