// Prints deploy/values.schema.json. It embeds the config's schema, so that Helm refuses a typo before it changes any right.
import { z } from 'zod';
import { configJsonSchema } from '../dist/model/config/config.js';

const section = (fields) => z.strictObject(fields).partial();
const flag = z.boolean();
const text = z.string();
const strings = z.record(z.string(), z.string());
const object = z.looseObject({});
const objects = z.array(object);
const namespaces = z.array(text.regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/));
const secret = z.strictObject({ name: text });
const secretKey = secret.extend({ key: text.min(1) });

const pod = {
  replicas: z.int().nonnegative(),
  resources: object,
  podAnnotations: strings,
  podLabels: strings,
  extraEnv: objects,
  extraVolumes: objects,
  extraVolumeMounts: objects,
  initContainers: objects,
  nodeSelector: strings,
  tolerations: objects,
  affinity: object,
  topologySpreadConstraints: objects,
  priorityClassName: text,
};

const values = section({
  // Helm passes these two to a chart that is another's dependency.
  global: object,
  enabled: flag,
  image: section({
    repository: text,
    tag: text,
    digest: text.regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(secret),
  }),
  logLevel: z.enum(['trace', 'debug', 'info', 'warn', 'error']),
  temporal: section({
    address: text.regex(/^(([\w.-]+|\[[\dA-Fa-f:.]+\])(:\d{1,5})?)?$/),
    namespace: text.min(1),
    apiKeySecret: secretKey,
    tls: section({ enabled: flag, serverName: text, caSecret: secretKey, clientSecret: secret }),
  }),
  webhook: section({ urlSecret: secretKey }),
  aws: section({ credentialsSecret: secret }),
  serviceAccount: section({ create: flag, name: text, annotations: strings }),
  rbac: section({
    create: flag,
    fromConfig: flag,
    clusterWide: flag,
    deleteAnything: flag,
    deleteAnythingIn: namespaces,
    diagnose: flag,
    cloudSecrets: section({ names: z.array(text.min(1)), namespaces }),
    extraRules: objects,
    reader: section({
      create: flag,
      // Neither "" nor "*", which would take in Secrets.
      apiGroups: z.array(text.regex(/^[a-z0-9][a-z0-9.-]*$/)),
      listEverything: flag,
      subjects: objects,
    }),
  }),
  health: section({ host: text.min(1), port: z.int().min(1024).max(65535) }),
  metrics: section({
    service: section({ enabled: flag, annotations: strings }),
    podAnnotations: flag,
    podMonitor: section({ enabled: flag, interval: text, labels: strings }),
    prometheusRule: section({ enabled: flag, labels: strings }),
  }),
  podSecurityContext: object,
  securityContext: object,
  worker: section(pod),
  watcher: section({ ...pod, enabled: flag, dryRun: flag }),
});

const schema = z.toJSONSchema(values, { target: 'draft-7' });
// The chart writes apiVersion and kind, the only keys that a config requires.
schema.properties.config = { ...configJsonSchema(), $schema: undefined, required: undefined };
console.log(JSON.stringify(schema));
