import { IAM } from '@aws-sdk/client-iam';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { AwsError, clientSettings, hasCode, perPartition, type Gateway, type Partition } from './gateway.js';

type Send<Reply> = (iam: IAM, options: { abortSignal: AbortSignal }) => Promise<Reply>;

/** IAM in one account, under an assumed role. The credentials never leave it. */
export interface IamSession {
  call<Reply>(operation: string, send: Send<Reply>): Promise<Reply>;
  close(): void;
}

const SESSION_NAME = 'durable-teardown';
const clientFor = perPartition((settings) => new STSClient(settings));

export async function assumeRole(
  gateway: Gateway,
  partition: Partition,
  accountId: string,
  role: string,
  signal: AbortSignal,
): Promise<IamSession> {
  const sts = clientFor(partition);

  async function signIn(): Promise<IAM> {
    const command = new AssumeRoleCommand({
      RoleArn: `arn:${partition}:iam::${accountId}:role/${role}`,
      RoleSessionName: SESSION_NAME,
    });
    const { Credentials: given } = await gateway.call('AssumeRole', signal, (options) => sts.send(command, options));
    // Without these the SDK would fall back on the worker's own credentials, and so act in the wrong account.
    if (!given?.AccessKeyId || !given.SecretAccessKey)
      throw new AwsError('AssumeRole', 'NoCredentials', 'the reply held none');
    const credentials = {
      accessKeyId: given.AccessKeyId,
      secretAccessKey: given.SecretAccessKey,
      sessionToken: given.SessionToken,
    };
    return new IAM({ ...clientSettings(partition), credentials });
  }

  let iam = await signIn();
  return {
    async call(operation, send) {
      const attempt = (): ReturnType<typeof send> => gateway.call(operation, signal, (options) => send(iam, options));
      try {
        return await attempt();
      } catch (error) {
        if (!hasCode(error, 'ExpiredToken', 'RequestExpired')) throw error;
        iam.destroy();
        iam = await signIn();
        return attempt();
      }
    },
    close() {
      iam.destroy();
    },
  };
}
