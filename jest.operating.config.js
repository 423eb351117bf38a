import base from './jest.config.js';

// These are apart only to keep `npm test` short.
export default { ...base, testMatch: ['<rootDir>/test/operating/**/*.test.js'] };
