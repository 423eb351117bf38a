import { AwsError, hasCode, type Gateway } from '../../clients/aws/gateway.js';
import { isAccountId, judgeStatus, maskAws, mayBeInCreation, roleFor, type Account } from '../../model/aws/account.js';
import type { AwsAccount } from '../../model/aws/parameters.js';
import { refOf } from '../../model/kubernetes/objects.js';
import { PAYER_MARK } from '../../model/rules/marks.js';
import type { Tally } from '../../model/rules/protocol.js';
import { TriggerChanged, type CleanupContext } from '../cleanups/context.js';
import { annotate } from '../kubernetes/edit.js';
import { describePayer, getAccount, payerHold } from './accounts.js';

function fail({ tally, job }: CleanupContext, why: string, verdict: Tally['verdict'], guarded = false): void {
  tally.failures++;
  tally.failed.push({ object: refOf(job.object), why, ...(guarded && { guarded }) });
  tally.verdict = verdict;
}

function leaveUnverified({ tally }: CleanupContext, why: string): void {
  tally.unverified = [{ what: 'the IAM users and roles of the account', why }];
}

/** Tells other teardowns and commands. If that fails, the next recheck tries again, and this cleanup holds it anyway. */
async function markPayer({ kube }: CleanupContext, { object }: Account, as: 'listed' | 'management'): Promise<void> {
  if (![as, 'management'].includes(object.annotations[PAYER_MARK] ?? ''))
    await annotate(kube, object, { [PAYER_MARK]: as }).catch(() => undefined);
}

async function unmarkPayer({ kube }: CleanupContext, { object }: Account, as: 'listed' | 'management'): Promise<void> {
  if (object.annotations[PAYER_MARK] === as) await annotate(kube, object, { [PAYER_MARK]: null });
}

/** What can be decided from Kubernetes alone. Says whether that settles it. */
async function settleLocally(context: CleanupContext, parameters: AwsAccount, account: Account): Promise<boolean> {
  const { id, manualSts } = account;
  const hold = await payerHold(context.kube, parameters, account);
  if (hold?.isPayer) await markPayer(context, account, 'listed');
  if (!hold) await unmarkPayer(context, account, 'listed');
  if (hold) {
    fail(context, hold.why, { release: 'never', final: true }, hold.isPayer);
  } else if (manualSts) {
    leaveUnverified(context, 'it is in manual STS mode, so AWS was not called');
  } else if (id === '') {
    const mayLeak = 'May leak an AWS account that was still being created for it.';
    if (mayBeInCreation(parameters, account, Date.now()))
      context.tally.verdict = { forced: { reason: 'it has no account ID yet', mayLeak } };
  } else if (!isAccountId(id)) {
    fail(context, `${parameters.fields.accountId} must be exactly 12 digits. Correct it. AWS was not called`, {
      release: 'by-hand',
      final: true,
    });
  } else if (roleFor(parameters, account) === undefined) {
    fail(context, `The label ${parameters.idLabel} is missing, and the role's name depends on it. AWS was not called`, {
      release: 'by-hand',
      final: true,
    });
  } else {
    return false;
  }
  return true;
}

/** Says whether the account's state in the organization settles it. */
async function settleByProbe(
  context: CleanupContext,
  gateway: Gateway,
  parameters: AwsAccount,
  subject: Account,
): Promise<boolean> {
  const { tally, signal } = context;
  const { id, object } = subject;
  const { probeAccount } = await import('../../clients/aws/organizations.js');
  const { status, isPayer, problem } = await probeAccount(gateway, parameters.partition, id, signal);
  const account = `AWS account ${maskAws(id)}`;
  // Only a probe that succeeds can say that it is not the payer after all.
  if (isPayer || (!status && (tally.known === 'payer' || object.annotations[PAYER_MARK] === 'management'))) {
    tally.known = 'payer';
    await markPayer(context, subject, 'management');
    fail(context, describePayer(id), { release: 'never', final: true, recheckMs: parameters.recheckEvery }, true);
    return true;
  }
  await unmarkPayer(context, subject, 'management');
  if (tally.known === 'payer')
    Object.assign(tally, { known: undefined, verdict: { recheckMs: parameters.recheckEvery } });
  const found = status
    ? `${account} has ${status.field} ${status.state}`
    : `The state of ${account} is unknown. ${problem ?? ''}`;
  const verdict = status && judgeStatus(parameters, status);
  if (!verdict) {
    tally.probed = found;
    return false;
  }
  leaveUnverified(context, found);
  const mayLeak = 'Its IAM users and roles were not deleted, and work again if the account is restored.';
  if (verdict === 'may-return') tally.verdict = { forced: { reason: found, mayLeak } };
  return true;
}

/** One attempt on an account object. Each costs at most one probe and, unless a session expires, one AssumeRole. */
export async function cleanAccount(context: CleanupContext, gateway: Gateway, parameters: AwsAccount): Promise<void> {
  const { kube, job, tally, signal } = context;
  const account = await getAccount(kube, parameters, job.object);
  if (!account) throw new TriggerChanged('released');
  if (await settleLocally(context, parameters, account)) return;
  const recheckMs = parameters.recheckEvery;
  tally.verdict = { ...tally.verdict, recheckMs };
  if (!account.byoc && tally.probed === undefined && (await settleByProbe(context, gateway, parameters, account)))
    return;

  // The SDK takes long to load, and most workers never need it.
  const [{ assumeRole }, { cleanIam }] = await Promise.all([
    import('../../clients/aws/session.js'),
    import('./iam.js'),
  ]);
  const role = roleFor(parameters, account) ?? '';
  let session;
  try {
    session = await assumeRole(gateway, parameters.partition, account.id, role, signal);
  } catch (error) {
    if (!(error instanceof AwsError)) throw error;
    const ruleReleases = job.rule.onExhausted === 'release' || (account.byoc && parameters.releaseByocOnDenial);
    const excused = ruleReleases && hasCode(error, 'AccessDenied') && tally.known === undefined;
    const why = [`The role ${maskAws(role)} cannot be assumed. ${error.message}`, tally.probed]
      .filter(Boolean)
      .join('. ');
    fail(context, why, { release: excused ? 'by-rule' : 'by-hand', recheckMs, condition: parameters.condition });
    return;
  }
  // If this attempt is not the last, it failed in IAM.
  tally.known = 'iam-failed';
  await cleanIam(context, parameters, session, role).finally(() => {
    session.close();
  });
}
