import base from './jest.config.js';

// These need promtool, which comes from Debian.
export default { ...base, testMatch: ['<rootDir>/test/alerts/**/*.test.js'] };
