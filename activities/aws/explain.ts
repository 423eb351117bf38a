import { createGateway } from '../../clients/aws/gateway.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { isAccountId, maskAws } from '../../model/aws/account.js';
import type { AwsAccount } from '../../model/aws/parameters.js';
import type { Config } from '../../model/config/config.js';
import { messageOf } from '../../model/errors.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import type { LiveObject } from '../../model/kubernetes/objects.js';
import { isOfKinds } from '../../model/rules/installed.js';
import { accountRules } from '../../model/rules/rule.js';
import { MINUTE } from '../../model/text/duration.js';
import { getAccount, payerHold } from './accounts.js';

const MOST_PROBED = 20;

/** What AWS says of the accounts behind account objects, by UID. It calls DescribeAccount and nothing else. */
export async function describeAccounts(
  kube: Kube,
  discovery: Discovery,
  config: Config,
  objects: readonly LiveObject[],
): Promise<Map<LiveObject, string>> {
  const gateway = createGateway(config.aws);
  const signal = AbortSignal.timeout(MINUTE);

  async function describeOne(parameters: AwsAccount, object: LiveObject): Promise<string> {
    const account = await getAccount(kube, parameters, object);
    if (!account?.id) return 'It has no AWS account ID';
    if (!isAccountId(account.id)) return `Its ${parameters.fields.accountId} is not exactly 12 digits`;
    const name = `AWS account ${maskAws(account.id)}`;
    const hold = await payerHold(kube, parameters, account);
    if (hold?.isPayer) return hold.why;
    if (account.byoc) return `${name} is a BYOC account, whose state the organization does not know`;
    const { probeAccount } = await import('../../clients/aws/organizations.js');
    const { status, problem = '' } = await probeAccount(gateway, parameters.partition, account.id, signal);
    return status ? `${name} has ${status.field} ${status.state}` : `The state of ${name} is unknown. ${problem}`;
  }

  const accounts = accountRules(config).flatMap(({ kinds, cleanup }) =>
    objects.filter((object) => isOfKinds(discovery, object, kinds)).map((object) => ({ object, cleanup })),
  );
  const described = accounts.slice(0, MOST_PROBED).map(async ({ object, cleanup }) => {
    const state = await describeOne(cleanup, object).catch(
      (error: unknown) => `The state of its AWS account is unknown. ${messageOf(error)}`,
    );
    return [object, state] as const;
  });
  return new Map(await Promise.all(described));
}
