// What suggested commands, usage lines and the manual write where a reason belongs.
const PLACEHOLDER =
  /^((say why|why|(your |the )?reason( here)?|text|todo|tbd)[.!?…]*|<[^<>]*>|\{+[^{}]*\}+|\$\{?\w+\}?|[.…_?-]+)$/i;

export const PLACEHOLDER_ADVICE = 'is a placeholder. Replace it with your own reason, which goes into the receipt.';

export function isPlaceholder(reason: string): boolean {
  return PLACEHOLDER.test(reason.trim().replace(/^['"‘“](.*)['"’”]$/, '$1'));
}
