import { account, ACCOUNT_FINALIZER, OPERATOR, tagsFor } from '../../lab/accounts.js';
import { ORGANIZATION_ROLE, POLICY } from '../../lab/aws.js';
import { leftAws } from './needs.js';
import { letGo, reprieve, RIVALS } from './rival.js';

export async function awsAccount(scene) {
  const { name, aws, facts } = scene;
  const { id, iam, addRole, principals } = await aws.createAccount();
  const Tags = tagsFor(name);
  await Promise.all([
    addRole(ORGANIZATION_ROLE),
    addRole('installer', Tags),
    iam.createUser({ UserName: 'admin', Tags }),
    iam.createUser({ UserName: 'stranger', Tags: tagsFor('another') }),
  ]);
  await iam.createAccessKey({ UserName: 'admin' });
  await iam.putRolePolicy({ RoleName: 'installer', PolicyName: 'inline', PolicyDocument: POLICY });
  const doomed = ['admin', 'installer'];
  facts.accounts.push({ id, doomed, kept: [ORGANIZATION_ROLE, 'stranger'], principals });

  const finalizers = [RIVALS[0], ACCOUNT_FINALIZER];
  const object = await scene.create('bystander', account(OPERATOR, name, { awsAccountID: id }, { finalizers }));
  scene.owes(
    object,
    ACCOUNT_FINALIZER,
    doomed.map((principal) => leftAws(id, principal)),
  );
  scene.expect(object, ['clean'], { otherChanges: doomed.length });
  await scene.remove(object);
  await letGo(scene, object);
  await scene.gone(object);
}

export async function zombies(scene) {
  const { name } = scene;
  const pooled = (suffix, spec) => account(OPERATOR, `${name}-${suffix}`, { accountPool: 'default', ...spec });
  await scene.create('bystander', pooled('byoc', { byoc: true }));
  // This one gets its account while the sweep's DELETE is on its way.
  const lucky = scene.create('doomed', pooled('lucky'));
  const race = scene.before('DELETE', pooled('lucky'), async () =>
    reprieve(scene, await lucky, 'protected', { spec: { awsAccountID: '400000000001' } }),
  );
  const [zombie] = await Promise.all([scene.create('doomed', pooled('zombie')), race]);
  scene.owes(zombie, ACCOUNT_FINALIZER, []);
  scene.expect(zombie, ['clean']);
  await scene.gone(zombie);
}
