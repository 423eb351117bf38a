import base from './jest.config.js';

export default {
  ...base,
  testMatch: ['<rootDir>/test/openstack/**/*.test.js'],
  globalSetup: '<rootDir>/test/lab/openstack/set-up.js',
  globalTeardown: '<rootDir>/test/lab/openstack/tear-down.js',
  // A prune sees the whole cloud, so tests that share one must take turns.
  maxWorkers: 1,
};
