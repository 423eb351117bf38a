export default {
  roots: ['<rootDir>/test'],
  testMatch: ['unit', 'workflows', 'integration'].map((folder) => `<rootDir>/test/${folder}/**/*.test.js`),
  // Tests are plain ESM and import the built product from dist/.
  transform: {},
  // Every integration file runs a control plane and a Temporal server of its own, and spends much of its time waiting.
  maxWorkers: 3,
  maxConcurrency: 4,
  testTimeout: 180_000,
};
