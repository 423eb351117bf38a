export const uidsIn = (page) => page.flatMap(({ objects }) => objects.map(([, uid]) => uid));

function plannedUids({ inline, pagePrefix }, runs) {
  const pages = inline ? [inline] : runs.filter(({ id }) => id.startsWith(pagePrefix)).map(({ input }) => input.page);
  return pages.flatMap(uidsIn);
}

/** Joins each run with those that continued it, and adds the UIDs of its plans and the duties of its cleanup. */
export function workflowsIn({ runs, duties }) {
  const chains = new Map();
  for (const run of runs) {
    const key = run.firstRunId ?? run;
    chains.set(key, [...(chains.get(key) ?? []), run]);
  }
  return [...chains.values()].map((chain) => {
    const [{ id, type, input, startedAt }] = chain;
    const { endedAt, result } = chain.at(-1);
    const all = (field) => chain.flatMap((run) => run[field] ?? []);
    const plans = [input?.plan?.contents ?? [], all('plans')].flat();
    return {
      ...{ id, type, input, startedAt, endedAt, result },
      reports: all('reports'),
      delays: all('delays'),
      planned: [...new Set(plans.flatMap((plan) => plannedUids(plan, runs)))],
      duties: type === 'cleanup' ? duties.filter(({ uid }) => id.includes(uid)) : [],
    };
  });
}
