import base from './jest.config.js';

// An install from git builds the package.
export default {
  ...base,
  testMatch: ['<rootDir>/test/package/**/*.test.js'],
  maxWorkers: 2,
  maxConcurrency: 2,
  testTimeout: 600_000,
};
