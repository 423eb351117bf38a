import base from './jest.config.js';

// Each of these runs several workers, and one of them two control planes.
export default { ...base, testMatch: ['<rootDir>/test/scale/**/*.test.js'], maxWorkers: 1 };
