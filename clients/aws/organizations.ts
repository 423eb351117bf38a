import { DescribeAccountCommand, OrganizationsClient } from '@aws-sdk/client-organizations';
import type { AccountStatus } from '../../model/aws/account.js';
import { AwsError, hasCode, perPartition, type Gateway, type Partition } from './gateway.js';

export interface Probe {
  status?: AccountStatus;
  isPayer: boolean;
  problem?: string;
  /** AWS might have said that it is the management account, and gave no answer. */
  unanswered?: boolean;
}

// Asking again would change nothing: the account is in no organization of the caller's, or there is no caller.
const OUT_OF_REACH = ['AccountNotFound', 'AWSOrganizationsNotInUse', 'CredentialsProviderError'];

const clientFor = perPartition((settings) => new OrganizationsClient(settings));

/** A probe that fails proves nothing about the account, so failure is a result here. */
export async function probeAccount(
  gateway: Gateway,
  partition: Partition,
  id: string,
  signal: AbortSignal,
): Promise<Probe> {
  const client = clientFor(partition);
  try {
    const { Account: account = {} } = await gateway.call('DescribeAccount', signal, (options) =>
      client.send(new DescribeAccountCommand({ AccountId: id }), options),
    );
    // An account's ARN starts with the account that manages the organization, and pays for it.
    const isPayer = account.Arn?.split(':')[4] === id;
    if (account.State) return { isPayer, status: { state: account.State, field: 'State' } };
    if (account.Status) return { isPayer, status: { state: account.Status, field: 'Status' } };
    return { isPayer, problem: 'DescribeAccount gave no state' };
  } catch (error) {
    if (!(error instanceof AwsError)) throw error;
    return { isPayer: false, problem: error.message, unanswered: !hasCode(error, ...OUT_OF_REACH) };
  }
}
