import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';

const PERMISSION_DENIED = 7;
const UNAUTHENTICATED = 16;

/**
 * TLS on loopback before the lab's Temporal. With `clientCa` it demands a client certificate. With `apiKey` it demands
 * that key and, like Temporal Cloud, closes the operator service. `calls` records each method, and who called it.
 */
export async function startTemporalFront(lab, { cert, key, clientCa, apiKey }) {
  const calls = [];
  const sessions = new Set();
  const server = createSecureServer({ cert, key, ca: clientCa, requestCert: !!clientCa, rejectUnauthorized: true });

  function refusalOf({ authorization, ':path': path }) {
    if (!apiKey) return undefined;
    // It quotes the key, as a careless gateway might.
    if (authorization !== `Bearer ${apiKey}`) return [UNAUTHENTICATED, `bad credentials (${authorization ?? 'none'})`];
    return path.includes('OperatorService') ? [PERMISSION_DENIED, 'Request unauthorized.'] : undefined;
  }

  function forward(upstream, stream, headers) {
    stream.on('error', () => {});
    const [status, message] = refusalOf(headers) ?? [];
    calls.push({ method: headers[':path'].split('/').at(-1), status });
    if (status) {
      const refusal = { 'content-type': 'application/grpc', 'grpc-status': status, 'grpc-message': message };
      return stream.respond(refusal, { endStream: true });
    }
    const request = upstream.request({ ...headers, ':scheme': 'http' });
    let trailers = {};
    request.on('error', () => stream.destroy()).on('trailers', (received) => (trailers = received));
    request.on('response', (reply) => {
      if (stream.destroyed) return;
      if ('grpc-status' in reply) return stream.respond(reply, { endStream: true });
      stream.respond(reply, { waitForTrailers: true });
      request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => request.close(8)).pipe(request);
  }

  server.on('session', (session) => {
    const upstream = connect(`http://${lab.temporalAddress}`).on('error', () => session.destroy());
    sessions.add(session);
    session.on('error', () => {}).on('close', () => upstream.destroy());
    session.on('stream', (stream, headers) => forward(upstream, stream, headers));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  lab.onStop(() => {
    server.close();
    for (const session of sessions) session.destroy();
  });
  return { address: `127.0.0.1:${server.address().port}`, calls };
}
