import { parseBody } from '../http.js';

export const ADMIN = { name: 'admin', password: 'lab-admin-password-5c1f' };
const DOMAIN = { id: 'default' };

/** The tests' own way to call OpenStack. It shares no code with the product, so one bug cannot fool both. */
export async function send(token, method, url, body, headers) {
  const response = await fetch(url, {
    method,
    headers: { 'content-type': 'application/json', ...(token && { 'x-auth-token': token }), ...headers },
    body: body && JSON.stringify(body),
  });
  const answer = parseBody(Buffer.from(await response.arrayBuffer()));
  return { status: response.status, headers: response.headers, body: answer };
}

export async function call(token, method, url, body, headers) {
  const answer = await send(token, method, url, body, headers);
  if (answer.status >= 300) throw new Error(`${method} ${url}: ${answer.status} ${JSON.stringify(answer.body)}`);
  return answer;
}

/** Without a `project`, the token is scoped to the system. */
export async function logIn(keystone, { name, password, project }) {
  const identity = { methods: ['password'], password: { user: { name, password, domain: DOMAIN } } };
  const scope = project ? { project: { name: project, domain: DOMAIN } } : { system: { all: true } };
  const { headers, body } = await call(undefined, 'POST', `${keystone}/auth/tokens`, { auth: { identity, scope } });
  return { token: headers.get('x-subject-token'), userId: body.token.user.id, projectId: body.token.project?.id };
}
