import { IAM } from '@aws-sdk/client-iam';
import { Organizations } from '@aws-sdk/client-organizations';
import { STS } from '@aws-sdk/client-sts';
import { startAwsProxy } from './aws-proxy.js';
import { uniqueName } from './fixtures.js';
import { findTools } from './tools.js';

export const ORGANIZATION_ROLE = 'OrganizationAccountAccessRole';
export const POLICY = JSON.stringify({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Action: 's3:GetObject', Resource: '*' }],
});
const TRUST = JSON.stringify({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Action: 'sts:AssumeRole', Principal: { AWS: '*' } }],
});

/** moto with an organization, behind the strict proxy. Tests set up and judge through moto directly. */
export async function startAws({ ports, processes }) {
  const { moto_server: moto } = await findTools(['moto_server']);
  const endpoint = `http://127.0.0.1:${ports.moto}`;
  await processes.startServer(moto, ['-H', '127.0.0.1', '-p', String(ports.moto)], () =>
    fetch(`${endpoint}/moto-api/`).then(({ ok }) => ok),
  );
  const settings = { endpoint, region: 'us-east-1', credentials: { accessKeyId: 'lab', secretAccessKey: 'lab' } };
  const organizations = new Organizations(settings);
  const sts = new STS(settings);
  const { Organization: organization } = await organizations.createOrganization({});
  const admins = new Map();

  async function signIn(id) {
    const { Credentials: given } = await sts.assumeRole({
      RoleArn: `arn:aws:iam::${id}:role/lab`,
      RoleSessionName: 'lab',
    });
    const iam = new IAM({
      ...settings,
      credentials: {
        accessKeyId: given.AccessKeyId,
        secretAccessKey: given.SecretAccessKey,
        sessionToken: given.SessionToken,
      },
    });
    admins.set(id, iam);
    return {
      id,
      iam,
      addRole: (RoleName, Tags) => iam.createRole({ RoleName, Tags, AssumeRolePolicyDocument: TRUST }),
      async principals() {
        const [{ Users }, { Roles }] = await Promise.all([iam.listUsers({}), iam.listRoles({})]);
        return [...Users.map(({ UserName }) => UserName), ...Roles.map(({ RoleName }) => RoleName)].sort();
      },
    };
  }

  const hasRole = async (id, RoleName) =>
    admins
      .get(id)
      ?.getRole({ RoleName })
      .then(
        () => true,
        () => false,
      );
  const proxy = await startAwsProxy({ port: ports.aws, motoUrl: endpoint, hasRole });

  return {
    ...proxy,
    managementId: organization.MasterAccountId,
    /** An account outside the organization. */
    signIn,
    /** A member of the organization, with no role to assume yet. */
    async createAccount() {
      const name = uniqueName('account');
      const { CreateAccountStatus: status } = await organizations.createAccount({
        AccountName: name,
        Email: `${name}@example.com`,
      });
      const account = await signIn(status.AccountId);
      await account.iam.deleteRole({ RoleName: ORGANIZATION_ROLE }).catch(() => undefined);
      return account;
    },
    closeAccount(id) {
      proxy.closed.add(id);
      return organizations.closeAccount({ AccountId: id });
    },
    close() {
      proxy.close();
      for (const client of [organizations, sts, ...admins.values()]) client.destroy();
    },
  };
}
