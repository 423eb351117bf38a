import { once } from 'node:events';
import { createServer } from 'node:http';
import { readAll } from './http.js';

const PAGE_SIZE = 2;

const queryError = (code, message, status = 400) => ({
  status,
  body: `<ErrorResponse><Error><Type>Sender</Type><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`,
});
const jsonError = (code, message) => ({ status: 400, body: JSON.stringify({ __type: code, Message: message }) });
const result = (action, inner = '') => ({
  status: 200,
  body: `<${action}Response><${action}Result>${inner}</${action}Result></${action}Response>`,
});

/** An error as the service of that request would send it. */
export const awsError = ({ action }, code, message = code) =>
  action === 'DescribeAccount' ? jsonError(code, message) : queryError(code, message);

/** Where the outermost <member> elements of a list begin and end. */
function membersOf(xml) {
  const spans = [];
  let depth = 0;
  for (const { 0: tag, index } of xml.matchAll(/<\/?member>/g)) {
    if (tag === '<member>' && depth++ === 0) spans.push([index]);
    if (tag === '</member>' && --depth === 0) spans.at(-1).push(index + tag.length);
  }
  return spans;
}

function pageOf(xml, action, marker = '0') {
  const spans = membersOf(xml);
  const start = Number(marker);
  const end = start + PAGE_SIZE;
  const members = spans.slice(start, end).map(([from, to]) => xml.slice(from, to));
  const page = spans.length > 0 ? xml.slice(0, spans[0][0]) + members.join('') + xml.slice(spans.at(-1)[1]) : xml;
  const more =
    end < spans.length ? `<IsTruncated>true</IsTruncated><Marker>${end}</Marker>` : '<IsTruncated>false</IsTruncated>';
  return page
    .replace(/<(IsTruncated|Marker)>[^<]*<\/\1>/g, '')
    .replace(`</${action}Result>`, `${more}</${action}Result>`);
}

// moto lets a principal go with these in place. AWS does not.
const IN_THE_WAY = {
  DeleteUser: [
    'ListAccessKeys',
    'ListSigningCertificates',
    'ListSSHPublicKeys',
    'ListMFADevices',
    'ListUserPolicies',
    'ListAttachedUserPolicies',
    'ListGroupsForUser',
  ],
  DeleteRole: ['ListRolePolicies', 'ListAttachedRolePolicies', 'ListInstanceProfilesForRole'],
};

/** Stands in front of moto, and is as strict as AWS where moto is lax. Lists come two entries at a time. */
export async function startAwsProxy({ port, motoUrl, hasRole }) {
  const requests = [];
  const rules = new Set();
  /** By account ID: fields that replace those of DescribeAccount, for states that moto never gives. */
  const standings = new Map();
  /** By user name. moto does not know these credentials. */
  const serviceCredentials = new Map();
  const sessions = new Map();
  const closed = new Set();

  async function forward({ headers }, body) {
    const passed = Object.fromEntries(
      Object.entries(headers).filter(([name]) => /^(authorization|content-type|x-amz-)/.test(name)),
    );
    const reply = await fetch(motoUrl, { method: 'POST', headers: passed, body });
    return { status: reply.status, body: await reply.text() };
  }
  const ask = (request, fields) => forward(request, new URLSearchParams({ ...request.input, ...fields }).toString());

  async function assumeRole(request) {
    const { account, input } = request;
    if (closed.has(account) || !(await hasRole(account, input.RoleArn.split('/').at(-1)))) {
      return queryError(
        'AccessDenied',
        `User: arn:aws:iam::123456789012:user/worker is not authorized to perform: sts:AssumeRole on resource: ${input.RoleArn}`,
        403,
      );
    }
    const reply = await ask(request);
    const [key, secret, token] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(
      (tag) => new RegExp(`<${tag}>([^<]+)`).exec(reply.body)[1],
    );
    sessions.set(key, { account, secrets: [key, secret, token] });
    return reply;
  }

  async function isInTheWay(request) {
    const { action, input } = request;
    const lists = await Promise.all(IN_THE_WAY[action].map((Action) => ask(request, { Action })));
    const hasPassword = action === 'DeleteUser' && (await ask(request, { Action: 'GetLoginProfile' })).status === 200;
    return hasPassword || serviceCredentials.has(input.UserName) || lists.some(({ body }) => body.includes('<member>'));
  }

  async function answer(request, body) {
    const { action, account, input } = request;
    if (action === 'DescribeAccount') {
      return standings.has(account)
        ? { status: 200, body: JSON.stringify({ Account: { Id: account, ...standings.get(account) } }) }
        : forward(request, body);
    }
    if (action === 'AssumeRole') return assumeRole(request);
    if (account === undefined) return queryError('InvalidClientTokenId', 'IAM was called without an assumed role', 403);
    if (action === 'ListServiceSpecificCredentials') {
      const id = serviceCredentials.get(input.UserName);
      const member = id ? `<member><ServiceSpecificCredentialId>${id}</ServiceSpecificCredentialId></member>` : '';
      return result(action, `<ServiceSpecificCredentials>${member}</ServiceSpecificCredentials>`);
    }
    if (action === 'DeleteServiceSpecificCredential') {
      if (serviceCredentials.get(input.UserName) === input.ServiceSpecificCredentialId)
        serviceCredentials.delete(input.UserName);
      return result(action);
    }
    if (action in IN_THE_WAY && (await isInTheWay(request)))
      return queryError('DeleteConflict', 'Something is still attached', 409);
    if (!action.startsWith('List')) return ask(request);
    const { Marker: marker, ...rest } = input;
    const whole = await ask({ ...request, input: rest });
    return whole.status === 200 ? { ...whole, body: pageOf(whole.body, action, marker) } : whole;
  }

  const server = createServer(async (incoming, response) => {
    const { headers } = incoming;
    const body = (await readAll(incoming)).toString();
    const target = headers['x-amz-target'];
    const input = target ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const key = /Credential=([^/]+)/.exec(headers.authorization)[1];
    const action = target?.split('.').at(-1) ?? input.Action;
    const account =
      input.AccountId ?? (action === 'AssumeRole' ? input.RoleArn.split(':')[4] : sessions.get(key)?.account);
    const request = { action, account, input, key, headers };
    requests.push(request);
    let reply;
    for (const rule of rules) reply ??= await rule(request);
    reply ??= await answer(request, body).catch((error) => queryError('ProxyFailed', error.message, 500));
    Object.assign(request, { status: reply.status, answeredAt: Date.now() });
    response
      .writeHead(reply.status, { 'content-type': target ? 'application/x-amz-json-1.1' : 'text/xml' })
      .end(reply.body);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(port, '127.0.0.1'), 'listening');

  return {
    standings,
    serviceCredentials,
    closed,
    requests,
    calls: (account, action) =>
      requests.filter((request) => request.account === account && (!action || request.action === action)),
    sessionSecrets: () => [...sessions.values()].flatMap(({ secrets }) => secrets),
    /** `rule` gets each request, and may return a reply in its place. Returns the function that removes it. */
    intercept(rule) {
      rules.add(rule);
      return () => rules.delete(rule);
    },
    close: () => void server.close().closeAllConnections(),
  };
}
