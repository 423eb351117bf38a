import base from './jest.config.js';

// Each of these keeps two cores busy by itself.
export default { ...base, testMatch: ['<rootDir>/test/load/**/*.test.js'], maxWorkers: 1 };
