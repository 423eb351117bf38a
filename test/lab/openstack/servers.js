import { existsSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { reservePorts } from '../ports.js';
import { superviseProcesses } from '../processes.js';
import { ADMIN, send } from './api.js';

// Debian's packages are installed for the system's Python, whichever one comes first on PATH.
const PYTHON = '/usr/bin/python3';
const KEYSTONE_MANAGE = '/usr/bin/keystone-manage';
const KEYSTONE_SERVER = '/usr/bin/keystone-wsgi-public';
const NEUTRON_PIPELINE = '/usr/lib/python3/dist-packages/neutron/tests/etc/api-paste.ini';
const NEUTRON_SERVER = fileURLToPath(new URL('serve_neutron.py', import.meta.url));

/** Small, so that a handful of resources already comes in pages. */
export const PAGE_LIMIT = 4;

function writeIni(file, sections) {
  const lines = Object.entries(sections).flatMap(([section, values]) => [
    `[${section}]`,
    ...Object.entries(values).map(([key, value]) => `${key} = ${value}`),
  ]);
  writeFileSync(file, `${lines.join('\n')}\n`);
  return file;
}

const answers = (url) => async () => (await send(undefined, 'GET', url)).status === 200;

async function startKeystone({ dir, processes }, port) {
  const url = `http://127.0.0.1:${port}/v3`;
  const keys = join(dir, 'keys');
  mkdirSync(keys, { mode: 0o700 });
  const database = join(dir, 'keystone.db');
  const config = writeIni(join(dir, 'keystone.conf'), {
    DEFAULT: { transport_url: 'fake:/' },
    database: { connection: `sqlite:///${database}`, sqlite_synchronous: false },
    fernet_tokens: { key_repository: keys },
    fernet_receipts: { key_repository: keys },
    credential: { key_repository: keys },
    cache: { backend: 'dogpile.cache.memory' },
    identity: { password_hash_rounds: 4 },
  });
  async function python(...args) {
    const { code, stderr } = await processes.start(PYTHON, args).exited;
    if (code !== 0) throw new Error(`Setting up Keystone failed:\n${stderr.slice(-4000)}`);
  }
  const manage = (...args) => python(KEYSTONE_MANAGE, '--config-file', config, ...args);

  // In SQLite's usual journal mode, Keystone's own connections lock each other out.
  await python('-c', 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("PRAGMA journal_mode=WAL")', database);
  await manage('db_sync');
  await manage('fernet_setup', `--keystone-user=${process.getuid()}`, `--keystone-group=${process.getgid()}`);
  await manage(
    'bootstrap',
    `--bootstrap-password=${ADMIN.password}`,
    `--bootstrap-public-url=${url}`,
    `--bootstrap-internal-url=${url}`,
  );
  const args = [KEYSTONE_SERVER, '--host=127.0.0.1', `--port=${port}`, '--', '--config-file', config];
  await processes.startServer(PYTHON, args, answers(url));
  return url;
}

async function startNeutron({ dir, processes }, port, { keystonePort, strict }) {
  const url = `http://127.0.0.1:${port}`;
  const keystone = `http://127.0.0.1:${keystonePort}/v3`;
  const home = join(dir, `neutron-${port}`);
  mkdirSync(home);
  const config = writeIni(join(home, 'neutron.conf'), {
    DEFAULT: {
      api_paste_config: NEUTRON_PIPELINE,
      auth_strategy: 'keystone',
      core_plugin: 'ml2',
      service_plugins: 'router,flavors',
      pagination_max_limit: PAGE_LIMIT,
      state_path: home,
      // There is no broker, no agent and no Nova to tell.
      transport_url: 'fake:/',
      dhcp_agent_notification: false,
      notify_nova_on_port_data_changes: false,
      notify_nova_on_port_status_changes: false,
    },
    database: { connection: `sqlite:///${join(home, 'neutron.db')}`, sqlite_synchronous: false },
    oslo_concurrency: { lock_path: home },
    oslo_policy: { enforce_scope: strict, enforce_new_defaults: strict },
    keystone_authtoken: {
      auth_type: 'password',
      auth_url: keystone,
      www_authenticate_uri: keystone,
      username: ADMIN.name,
      password: ADMIN.password,
      user_domain_id: 'default',
      project_name: 'admin',
      project_domain_id: 'default',
    },
  });
  await processes.startServer(PYTHON, [NEUTRON_SERVER, String(port), config], answers(url));
  return url;
}

/**
 * One Keystone and two Neutrons on loopback, each Neutron with a database of its own. `strict` enforces token scopes
 * and the newer default policy. They last until `stop`, or until this process ends.
 */
export async function startServers() {
  if (![KEYSTONE_MANAGE, NEUTRON_PIPELINE].every((path) => existsSync(path))) {
    throw new Error(
      'These tests need Keystone and Neutron from Debian 12:\n' +
        '  sudo apt-get install --no-install-recommends python3-keystone python3-neutron',
    );
  }
  const { ports, release } = await reservePorts(['keystone', 'lenient', 'strict']);
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'teardown-openstack-')));
  // None of the user's OS_* variables or proxies reach the servers.
  const processes = superviseProcesses(dir, { PATH: '/usr/bin:/bin', HOME: dir, TMPDIR: dir });
  const place = { dir, processes };
  const stop = () => processes.stop().finally(release);
  try {
    const [keystone, lenient, strict] = await Promise.all([
      startKeystone(place, ports.keystone),
      startNeutron(place, ports.lenient, { keystonePort: ports.keystone, strict: false }),
      startNeutron(place, ports.strict, { keystonePort: ports.keystone, strict: true }),
    ]);
    return { urls: { keystone, lenient, strict }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
