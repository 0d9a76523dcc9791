import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { waitFor } from '../../e2e/cluster/wait.ts';
import { EMPTY_HEAD } from '../../gateway/api/ledger.ts';
import { ledgerSigningKey } from '../../gateway/api/ledger-key.ts';
import { bodyOf, LedgerSealer } from '../../gateway/record/ledger-sealer.ts';
import { chromiumPath, launchChromium } from '../../runtime-image/worker/browser.fixture.ts';
import { usePod, type ScriptedPod } from '../holder/pod.fixture.ts';
import { useHome } from '../terminal.fixture.ts';
import { buildPage } from './build.ts';
import { openPage, type OpenPage } from './open.fixture.ts';

(chromiumPath ? describe : describe.skip)("the wallet's page (skipped without Chromium)", () => {
  useHome();
  let pod: ScriptedPod;
  usePod((started) => (pod = started));

  let browser: Browser;
  let page: Page;
  let opened: OpenPage;
  let holder: string;
  let errors: string[];

  beforeAll(async () => {
    await buildPage(new URL('../../dist/cli/page', import.meta.url).pathname);
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  beforeEach(async () => {
    holder = await pod.enrol();
    opened = await openPage();
    page = await browser.newPage({ locale: 'en-GB' });
    errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    await page.goto(opened.wallet);
  });
  afterEach(async () => {
    await opened.close();
    await page.close();
  });

  const focused = () => page.evaluate(() => document.activeElement?.textContent);
  async function tabTo(label: string): Promise<void> {
    for (let presses = 0; presses < 30 && (await focused()) !== label; presses++) await page.keyboard.press('Tab');
    expect(await focused()).toBe(label);
  }

  async function writeLedger(events: any[]): Promise<void> {
    const [{ folderKey, ledgerEndorsement: endorsement }] = pod.sent('consent');
    const sealer = new LedgerSealer(
      { holder, endorsement },
      ledgerSigningKey(Buffer.from(folderKey, 'base64url')),
      EMPTY_HEAD,
    );
    await sealer.setReaders([]);
    const lines: string[] = [];
    await sealer.seal(
      events.map((event) => bodyOf(event, Date.now())),
      lines,
    );
    pod.script.ledger = () => ({ lines, last: sealer.head.seq, head: sealer.head });
    pod.change({ head: sealer.head });
  }

  const decision = {
    kind: 'decision',
    unattended: true,
    authority: 'holder',
    policyDigest: 'd'.repeat(64),
    rule: null,
    verdict: 'allow',
    allowed: true,
  };

  test('an ask arrives live, shows its difference, and is approved by keyboard alone, one at a time', async () => {
    pod.addAgent({ instructions: 'Read mail.\nNever send.\n' });
    const id = pod.propose({ instructions: 'Read mail.\nSend replies.\n' });
    pod.ask({ kind: 'removal', agent: 'Other' });
    await page.getByRole('button', { name: 'Approve', disabled: false }).nth(1).waitFor();
    expect(await page.locator('del, ins').allTextContents()).toEqual(['Never send.', 'Send replies.']);

    await tabTo('Approve');
    await page.keyboard.press('Enter');
    await waitFor('the focus to move on', async () => (await focused()) === 'Remove agent "Other"');
    expect(pod.sent('answer')).toMatchObject([{ id, approve: true }]);
    expect(errors).toEqual([]);
  });

  test('an agent shows its next run and cap, and its button keeps the focus through an update', async () => {
    pod.addAgent();
    const card = page.getByRole('article', { name: 'Inbox triage' });
    expect(await card.innerText()).toMatch(/Next run\s+in 2 hours.*Runs today\s+3 of 48/s);

    await tabTo('Pause');
    await page.keyboard.press('Space');
    await waitFor('the pause', () => pod.sent('pause').length);
    pod.change({ agents: [{ ...pod.agents[0], paused: true }] });
    await card.getByText('Paused').waitFor();
    expect(await focused()).toBe('Resume');
  });

  test('text from inside stays text in every view', async () => {
    const markup = '<img src=x onerror=alert(1)>';
    pod.addAgent({ name: markup });
    pod.propose({ name: markup, instructions: `${markup}\u202e` });
    pod.ask({ kind: 'access', tool: 'mail', message: markup });
    pod.peers[0].upstream = { url: markup, outside: true };
    await writeLedger([{ ...decision, tool: markup, args: {} }]);

    await page.getByText(`${markup}\\u{202e}`).waitFor();
    for (const view of ['What was verified', 'Ledger']) {
      await page.getByRole('link', { name: view }).click();
      await page.getByText(markup).filter({ visible: true }).first().waitFor();
    }
    expect(await page.locator('main img').count()).toBe(0);
    expect(errors).toEqual([]);
  });

  test('the ledger is decrypted, newest first, and can be searched', async () => {
    await writeLedger(['mail.list', 'mail.send'].map((tool) => ({ ...decision, tool, args: {} })));
    await page.getByRole('link', { name: 'Ledger' }).click();
    await page.getByText('2 of the newest 2').waitFor();
    expect(await page.locator('.entry summary').allInnerTexts()).toEqual([
      expect.stringContaining('mail.send'),
      expect.stringContaining('mail.list'),
    ]);
    await page.getByRole('searchbox').fill('LIST');
    expect(await page.locator('.entry summary').allInnerTexts()).toEqual([expect.stringContaining('mail.list')]);
  });

  test('simulation is marked, and a lost pod is reported until it is back', async () => {
    await page.getByRole('banner').getByText('This pod is not a confidential VM').waitFor();
    await pod.boot({ sealing: 'fscrypt' });
    const warning = page.getByRole('alert').getByText('does not cover this pod');
    await warning.waitFor();
    await pod.boot();
    await warning.waitFor({ state: 'detached' });
    expect(await page.title()).toBe('Holdfast wallet (simulated)');
  });
});
