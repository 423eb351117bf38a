const project = (name, more) => ({
  displayName: name,
  roots: [`<rootDir>/test/${name}`],
  testMatch: ['**/*.test.js'],
  // Tests are plain ESM and import the built product from dist/.
  transform: {},
  ...more,
});

export default {
  projects: [
    ...['unit', 'workflows', 'integration', 'order', 'jobs', 'faults', 'operating'].map((name) => project(name)),
    ...['load', 'scale', 'alerts', 'package', 'deploy', 'upgrade'].map((name) => project(name)),
    project('openstack', {
      globalSetup: '<rootDir>/test/lab/openstack/set-up.js',
      globalTeardown: '<rootDir>/test/lab/openstack/tear-down.js',
    }),
  ],
  // Most files run a control plane and a Temporal server of their own, and spend much of their time waiting.
  maxWorkers: 3,
  maxConcurrency: 4,
  testTimeout: 360_000,
};
