/** Inside a longer text, base64 spells a secret in one of three ways, and its ends depend on its neighbours. */
function spellingsOf(secret) {
  const encoded = [0, 1, 2].map((skipped) => {
    const bytes = Buffer.from(secret).subarray(skipped);
    return bytes.subarray(0, bytes.length - (bytes.length % 3)).toString('base64');
  });
  return [secret, ...encoded];
}

// The beginning of a long secret is enough to find it, and keeps the search fast.
const LONGEST_SPELLING = 40;

/** No planted secret is in any history or log. */
export function* checkSecrets({ secrets, texts }) {
  const spellings = new Set(secrets.flatMap(spellingsOf).map((spelling) => spelling.slice(0, LONGEST_SPELLING)));
  if (spellings.size === 0) return;
  const pattern = new RegExp([...spellings].map((spelling) => spelling.replace(/[^\w]/g, '\\$&')).join('|'));
  for (const { name, text } of texts) {
    const found = pattern.exec(text);
    if (found) yield ['secret-leaked', `${found[0]} is in ${name}`];
  }
}
