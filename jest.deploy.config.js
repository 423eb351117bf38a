import base from './jest.config.js';

export default { ...base, testMatch: ['<rootDir>/test/deploy/**/*.test.js'], maxWorkers: 2 };
