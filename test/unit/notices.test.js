import { dateCauses, takeNews } from '../../dist/model/monitoring/events.js';
import { noticeOf } from '../../dist/model/monitoring/notice.js';
import { NOTICE_EVENTS } from '../../dist/model/monitoring/settings.js';
import { slackMessage } from '../../dist/model/monitoring/slack.js';
import { newReport } from '../../dist/model/report/report.js';

const subject = { target: 'namespace/shop', cluster: 'c1', kinds: [], namespaces: [] };
const blocker = (cause, fields) => ({
  cause,
  object: { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'a', uid: 'u' },
  message: `held by ${cause}`,
  next: ['kubectl describe cm/a', 'teardown retry id'],
  risks: ['none', 'forces nothing'],
  ...fields,
});
function reportOf(outcome, { counts, ...fields } = {}) {
  const report = { ...newReport('id', subject, 'plan', 0), outcome, ...fields };
  Object.assign(report.receipt.counts, counts);
  return report;
}
const blockedBy = (...causes) => reportOf('blocked', { blockers: causes.map((cause) => blocker(cause)) });

function noticesOf(report, wanted = NOTICE_EVENTS, told = { causes: [], released: 0 }) {
  return takeNews(told, report, 1500).flatMap(
    (event) => noticeOf({ event, report, type: 'teardown', key: 'k', at: 'now' }, wanted, 'https://ui/x') ?? [],
  );
}

describe('news', () => {
  test('a cause is news once, even when it goes and comes back', () => {
    const told = { causes: [], released: 0 };
    const reports = [
      blockedBy('forbidden', 'forbidden'),
      blockedBy('forbidden'),
      reportOf('running'),
      blockedBy('forbidden', 'recreated'),
    ];
    expect(reports.map((report) => takeNews(told, report, 0).map(({ causes }) => causes))).toEqual([
      [['forbidden']],
      [],
      [],
      [['recreated']],
    ]);
  });

  test('each new plan that waits for approval is news', () => {
    const told = { causes: [], released: 0 };
    const waiting = (plan) => ({ ...blockedBy('approval-needed'), plan });
    expect(['a', 'a', 'b'].map((plan) => takeNews(told, waiting(plan), 0).length)).toEqual([1, 0, 1]);
  });

  test('a cause keeps its age through a recheck, until another takes its place', () => {
    let blockedSince;
    const reports = [blockedBy('forbidden'), reportOf('running'), blockedBy('forbidden'), blockedBy('recreated')];
    expect(reports.map((report, time) => (blockedSince = dateCauses({ ...report, blockedSince }, time)))).toEqual([
      { forbidden: 0 },
      { forbidden: 0 },
      { forbidden: 0 },
      { recreated: 3 },
    ]);
  });

  test('each forced release is counted once, when it happens', () => {
    const told = { causes: [], released: 0 };
    const counts = [2, 2, 5].flatMap((released) => takeNews(told, reportOf('running', { counts: { released } }), 0));
    expect(counts.map(({ count }) => count)).toEqual([2, 3]);
  });

  test("a refusal's blockers are an end, not a block", () => {
    const notices = noticesOf(reportOf('refused', { blockers: [blocker('protected')] }));
    expect(notices).toMatchObject([{ event: 'finished', outcome: 'refused', cause: 'protected' }]);
  });
});

describe('notices', () => {
  test('a new cause leads, however many blockers an old one has', () => {
    const report = { ...blockedBy(...Array(9).fill('forbidden'), 'recreated'), moreBlockers: 3 };
    const [notice] = noticesOf(report, NOTICE_EVENTS, { causes: ['forbidden'], released: 0 });
    expect(notice).toMatchObject({ cause: 'recreated', message: 'held by recreated', moreBlockers: 8 });
    expect(notice.blockers[0].cause).toBe('recreated');
  });

  test('the unblock command comes with its own risk', () => {
    const next = ['teardown retry id', 'teardown release id --finalizer f'];
    const releasable = reportOf('blocked', {
      blockers: [blocker('finalizer-pending', { next, risks: ['', 'leaks'] })],
    });
    expect([...noticesOf(releasable), ...noticesOf(blockedBy('forbidden'))]).toMatchObject([
      { unblock: next[1], risk: 'leaks' },
      { unblock: 'teardown retry id', risk: 'forces nothing' },
    ]);
  });

  test.each([
    [NOTICE_EVENTS, ['blocked', 'approval-needed', 'forced', 'finished']],
    [['blocked'], ['blocked']],
    [['approval-needed'], ['approval-needed']],
    [['forced'], ['forced']],
    [['finished'], ['forced', 'finished']],
    [[], []],
  ])('the events %j send %j', (wanted, sent) => {
    const reports = [blockedBy('approval-needed', 'forbidden'), reportOf('forced'), reportOf('clean')];
    expect(reports.flatMap((report) => noticesOf(report, wanted)).map(({ event }) => event)).toEqual(sent);
  });

  test.each(['scheduled', 'zombies'])('a run with the trigger %s is told only if it had something to do', (trigger) => {
    const reports = [
      reportOf('clean', { trigger }),
      reportOf('clean', { trigger, counts: { planned: 1 } }),
      reportOf('refused', { trigger }),
    ];
    expect(reports.map((report) => noticesOf(report).length)).toEqual([0, 1, 1]);
  });
});

describe('Slack', () => {
  const hostile = '<!channel> <https://example.com|click> *bold* ``` & \u202e\n';
  const elementsOf = ({ blocks }) => blocks.flatMap(({ elements = [] }) => elements).flatMap((one) => one.elements);

  test('a message has the cause, the command with its risk, and the link', () => {
    const message = slackMessage(noticesOf(blockedBy('forbidden'))[0]);
    expect(elementsOf(message).map(({ text }) => text)).toEqual([
      'Teardown of namespace/shop is blocked (forbidden)',
      'held by forbidden',
      expect.stringMatching(/\nteardown status id\n# forces nothing\nteardown retry id$/),
      'ID: id\nCluster: c1',
    ]);
    expect(message.blocks.at(-1).text.text).toBe('<https://ui/x|Open in the Temporal Web UI>');
  });

  test("users' text is escaped, or stands where Slack parses nothing", () => {
    const report = reportOf('forced', { target: hostile, note: hostile });
    report.receipt.decisions.push({ action: 'release', count: 1, by: hostile, reason: hostile });
    const message = slackMessage(noticesOf(report)[0]);
    expect(message).toMatchObject({ mrkdwn: false, text: expect.stringContaining('&lt;!channel&gt;') });
    expect(message.text).not.toMatch(/[<>]/);
    expect(JSON.stringify(message.blocks.filter(({ type }) => type !== 'rich_text'))).not.toContain('channel');
    expect(new Set(elementsOf(message).map(({ type }) => type))).toEqual(new Set(['text']));
    expect(JSON.stringify(message)).not.toContain('\u202e');
  });

  test("a huge receipt stays within Slack's limits", () => {
    const report = reportOf('incomplete', { note: 'n'.repeat(9000) });
    report.receipt.leftovers = Array(100).fill({ object: blocker('x').object, why: 'w'.repeat(5000) });
    const texts = elementsOf(slackMessage(noticesOf(report)[0])).map(({ text }) => text);
    expect(texts.filter((text) => text.length === 0 || text.length > 3000)).toEqual([]);
    expect(texts.join()).toContain('and 95 more');
  });
});
