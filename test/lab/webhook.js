import { parseBody, readAll, serveHttps } from './http.js';

/** A live admission webhook. `review` takes an AdmissionRequest and gives `{allowed, message, patch}`. */
export async function startWebhook({ tls }, review) {
  const { url, close } = await serveHttps(tls, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = parseBody(await readAll(incoming));
    const { allowed, message, patch } = await review(request);
    const response = { uid: request.uid, allowed, status: message === undefined ? undefined : { message } };
    if (patch) Object.assign(response, { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) });
    outgoing.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ apiVersion, kind, response }));
  });
  return { clientConfig: { url, caBundle: Buffer.from(tls.cert).toString('base64') }, close };
}
