// One file, so that all cases share a server. They know the bundle, its inputs, messages, activities and reports.
import { startTemporal, stopTemporal } from './support/temporal.js';
import './cases/deletion.js';
import './cases/teardown.js';
import './cases/releases-and-clusters.js';
import './cases/prune.js';
import './cases/replace.js';
import './cases/cleanup.js';
import './cases/sweep.js';
import './cases/pages-and-notices.js';

beforeAll(startTemporal);
afterAll(stopTemporal);
